// Which of the tables in some files make up the network.
//
// A log prints a table again at each step, a reply quotes a part of one, and a post may hold
// several imports. A model may also be split into subgraphs, with a table each, and only those add
// up. The Arm core runs what lies between them, so their tables need share no tensor, and then look
// just like those of two networks.
#pragma once

#include <span>
#include <vector>

#include "interop/explanation.hpp"
#include "interop/tidl/reports.hpp"

namespace tachy::tidl {

/// The layer tables to add up, or where there are none, the simulations. Tables that nothing shows
/// to be subgraphs of one network are so many runs to choose from. `traced` is how many subgraphs a
/// trace times.
std::vector<Net> choose_subgraphs(std::span<const Reports> files, std::size_t traced,
                                  const Question& question, Origin& origin);

}  // namespace tachy::tidl
