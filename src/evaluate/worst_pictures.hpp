// The pictures that a model gets most wrong, drawn small for a page.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tachy/picture.hpp"

namespace tachy {

struct WorstPicture {
  double badness = 0;
  std::string path;
  std::string remark;
  std::vector<std::uint8_t> labelled;   ///< A JPEG file; empty for a classifier.
  std::vector<std::uint8_t> predicted;  ///< Likewise, but never empty.
};

/// Of equally bad ones, it keeps the first.
class WorstPictures {
 public:
  /// Ask before drawing, as few pictures are kept.
  [[nodiscard]] bool would_keep(double badness) const;

  void add(WorstPicture picture);

  /// The worst first.
  [[nodiscard]] const std::vector<WorstPicture>& all() const { return pictures_; }

 private:
  std::vector<WorstPicture> pictures_;
};

/// A JPEG file of at most 640 pixels a side.
std::vector<std::uint8_t> thumbnail_of(const Picture& picture);

}  // namespace tachy
