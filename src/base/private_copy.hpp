// A mapping follows its file: it changes when someone writes there, and raises SIGBUS once the file
// is cut. A copy in the heap is safe from that, but would double the memory of weights that are
// packed as well. So the copy is a file again, which has no name by which anyone could reach it.
// Its pages are the system's to evict, and Btrfs and XFS share even its blocks with the original.
#pragma once

#include <cstddef>
#include <filesystem>

namespace tachy {

/// Maps a read-only copy of the `size` bytes of the open file `source`. The copy lies in `folder`
/// if that has room and may be written, else among temporary files, else in memory; it ends with
/// the mapping. Gives MAP_FAILED and sets errno as `mmap` does.
void* map_private_copy(int source, std::size_t size, const std::filesystem::path& folder);

}  // namespace tachy
