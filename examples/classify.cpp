// Classifies pictures with the shapes network: classify ENGINE PICTURE.pgm...
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <iterator>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include <tachy/tachy.hpp>

namespace {

/// An 8-bit binary PGM file, as a 1x1xHxW tensor of values from 0 to 1.
tachy::Tensor read_picture(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string magic;
  int width = 0;
  int height = 0;
  int white = 0;
  (file >> magic >> width >> height >> white).ignore();
  if (magic != "P5" || white != 255) throw std::runtime_error(path.string() + ": not an 8-bit PGM");

  tachy::Tensor picture(tachy::DataType::float32, {1, 1, height, width});
  for (float& pixel : picture.mutable_values<float>()) pixel = static_cast<float>(file.get()) / 255;
  if (!file) throw std::runtime_error(path.string() + ": the file is cut short");
  return picture;
}

void classify(const std::filesystem::path& engine_path,
              const std::vector<std::filesystem::path>& pictures) {
  const tachy::Engine engine = tachy::load(engine_path);
  std::istringstream names(engine.metadata().at("classes"));
  const std::vector<std::string> classes(std::istream_iterator<std::string>(names), {});

  tachy::Session session(engine, tachy::SessionOptions().set_threads(1));
  for (const std::filesystem::path& path : pictures) {
    const tachy::NamedTensors outputs = session.run({{"picture", read_picture(path)}});
    const auto probabilities = outputs.front().second.values<float>();
    const auto best = std::ranges::max_element(probabilities);
    std::cout << path.filename().string() << ": " << classes.at(best - probabilities.begin())
              << " (" << std::fixed << std::setprecision(1) << 100 * *best << "%)\n";
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: classify ENGINE PICTURE.pgm...\n";
    return 2;
  }
  try {
    classify(argv[1], {argv + 2, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
