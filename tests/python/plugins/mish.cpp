// Uses every function of plugin_math.hpp.
#include <cmath>

#include <tachy/plugin.hpp>

namespace {

namespace plugin = tachy::plugin;

struct Mish {
  template <class Floats>
  Floats operator()(Floats x) const {
    const Floats tail =
        plugin::each(plugin::exp(-plugin::abs(x)), [](float t) { return std::log1p(t); });
    return x * plugin::tanh(plugin::max(x, 0) + tail);
  }
};

}  // namespace

TACHY_PLUGIN(plugin::elementwise<Mish>("com.example", "Mish"))
