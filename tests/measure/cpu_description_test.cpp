#include "measure/cpu_description.hpp"

#include <fstream>

#include <gtest/gtest.h>

#include "support/temporary_folder.hpp"

namespace tachy::test {

TEST(CpuDescription, ListsTheDataCachesAndWhoSharesThem) {
  const TemporaryFolder root;
  EXPECT_TRUE(CpuDescription(root / "").caches.empty());

  int index = 0;
  const auto add = [&](const char* type, int level, const char* size, const char* cpus) {
    const auto folder =
        root / ("sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index++));
    create_directories(folder);
    std::ofstream(folder / "type") << type << '\n';
    std::ofstream(folder / "level") << level << '\n';
    std::ofstream(folder / "size") << size << '\n';
    std::ofstream(folder / "shared_cpu_map") << cpus << '\n';
  };
  add("Instruction", 1, "32K", "1");
  add("Unified", 3, "32768K", "ff,00000003");
  add("Data", 1, "48K", "1");
  const std::vector<DataCache> caches = CpuDescription(root / "").caches;
  ASSERT_EQ(caches.size(), 2);
  EXPECT_EQ(caches[0].bytes, 48 << 10);
  EXPECT_EQ(caches[1].bytes, 32 << 20);
  EXPECT_EQ(caches[1].sharing_cpus, 10);
}

}  // namespace tachy::test
