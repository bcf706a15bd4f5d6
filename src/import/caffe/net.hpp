// A prototxt as the net that it runs at test time, whichever generation of the format it is in.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "import/caffe/prototxt.hpp"
#include "import/imported_model.hpp"

namespace tachy::caffe {

struct NetLayer {
  std::string name;
  std::string type;  ///< In the current spelling.
  std::vector<std::string> bottoms;
  std::vector<std::string> tops;
  const TextField* fields = nullptr;
};

struct Net {
  ModelOutline outline;
  std::vector<NetLayer> layers;  ///< Without those that feed, score or train the net.
  std::vector<std::string> notes;
};

/// `prototxt` must outlive the result.
Net read_net(const TextField& prototxt);

/// Drops the layers and inputs that the last state of these blobs does not depend on.
void keep_needed(Net& net, std::span<const std::string> outputs);

}  // namespace tachy::caffe
