// A small perception component. One frame in the middle has far more points than the others, and
// `perfinfo slowest Tracker::Proc` finds it. docs/cpp.md says how to build it.
#include <algorithm>
#include <cstdio>
#include <random>
#include <vector>

#include "profiler.h"

namespace perception {

class Tracker {
 public:
  // Returns how many obstacles the ranges hold.
  int Proc(std::vector<float> ranges) const {
    PERF_FUNCTION();
    PERF_VALUE("points", ranges.size());

    PERF_BLOCK("crop");
    const auto is_far = [this](float range) { return range > max_range_; };
    ranges.erase(std::remove_if(ranges.begin(), ranges.end(), is_far), ranges.end());
    PERF_BLOCK_END;

    PERF_BLOCK("cluster");
    std::sort(ranges.begin(), ranges.end());
    int obstacles = 0;
    for (size_t point = 1; point < ranges.size(); ++point) {
      if (ranges[point] - ranges[point - 1] > gap_) ++obstacles;
    }
    return obstacles;
  }

 private:
  float max_range_ = 80;
  float gap_ = 0.05F;
};

}  // namespace perception

int main() {
  std::minstd_rand random;
  std::uniform_real_distribution<float> range(0, 100);
  int obstacles = 0;
  for (int frame = 0; frame < 100; ++frame) {
    std::vector<float> ranges(frame == 50 ? 400000 : 10000);
    for (float& it : ranges) it = range(random);
    obstacles += perception::Tracker().Proc(ranges);
  }
  std::printf("%d obstacles\n", obstacles);
}
