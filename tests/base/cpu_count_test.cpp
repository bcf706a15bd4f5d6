#include "base/cpu_count.hpp"

#include <map>
#include <string>
#include <thread>

#include <gtest/gtest.h>
#include <sched.h>

#include "support/temporary_folder.hpp"

namespace tachy::test {
namespace {

/// The quota of a system with this /proc/self/cgroup and these files under /sys/fs/cgroup.
std::optional<int> quota_with(const std::string& groups,
                              const std::map<std::string, std::string>& files) {
  const TemporaryFolder root;
  const auto write = [&](const std::string& name, const std::string& contents) {
    std::filesystem::create_directories((root / name).parent_path());
    root.write(name, contents);
  };
  write("proc/self/cgroup", groups);
  for (const auto& [name, contents] : files) write("sys/fs/cgroup/" + name, contents);
  return cpu_quota(root / "");
}

}  // namespace

TEST(CpuQuota, IsInWholeCpusAndAtLeastOne) {
  EXPECT_EQ(quota_with("0::/\n", {{"cpu.max", "100000 100000\n"}}), 1);
  EXPECT_EQ(quota_with("0::/\n", {{"cpu.max", "250000 100000\n"}}), 2);
  EXPECT_EQ(quota_with("0::/\n", {{"cpu.max", "5000 100000\n"}}), 1);
}

TEST(CpuQuota, IsAbsentWithoutALimit) {
  EXPECT_EQ(quota_with("", {}), std::nullopt);
  for (const char* limit : {"max 100000\n", "", "100000 0\n", "100000\n"}) {
    EXPECT_EQ(quota_with("0::/\n", {{"cpu.max", limit}}), std::nullopt) << limit;
  }
  EXPECT_EQ(quota_with("3:cpu:/\n",
                       {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

TEST(CpuQuota, IsTheTightestOfAGroupAndItsAncestors) {
  EXPECT_EQ(quota_with("0::/pod/job\n", {{"pod/cpu.max", "300000 100000\n"},
                                         {"pod/job/cpu.max", "800000 100000\n"},
                                         {"other/cpu.max", "100000 100000\n"}}),
            3);
}

TEST(CpuQuota, IsFoundWhereAContainerSeesItsGroupAtTheMountPoint) {
  EXPECT_EQ(quota_with("0::/docker/1f2e\n", {{"cpu.max", "200000 100000\n"}}), 2);
}

TEST(CpuQuota, ReadsVersionOne) {
  EXPECT_EQ(quota_with("5:cpuset:/other\n4:cpu,cpuacct:/job\n",
                       {{"cpu,cpuacct/job/cpu.cfs_quota_us", "200000\n"},
                        {"cpu,cpuacct/job/cpu.cfs_period_us", "50000\n"}}),
            4);
}

TEST(AvailableCpus, HonoursTheAffinityMask) {
  // Affinity belongs to a thread, so this one's ends with it.
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(available_cpus(), 1);
  }).join();
}

}  // namespace tachy::test
