#include "datasets/data_listing.hpp"

#include <algorithm>
#include <climits>
#include <optional>
#include <set>
#include <utility>

#include "base/csv_row.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "pictures/picture_file.hpp"

namespace tachy {
namespace {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
  std::error_code missing;
  return is_regular_file(path, missing);
}

class FolderSearch {
 public:
  void add_to(DataListing& listing, const fs::path& folder) && {
    search(folder, "");
    // Training tools leave .npy caches beside their pictures, and data sets the videos they are
    // from.
    std::vector<DataItem> items;
    for (const FileKind kind : {FileKind::picture, FileKind::tensors, FileKind::video}) {
      if (items.empty()) {
        items = std::move(found_[kind]);
      } else {
        for (const DataItem& item : found_[kind]) skip(item.path);
      }
    }
    if (items.empty()) {
      fail_invalid("{}: the folder holds no {} pictures, no videos, and no .npy or .npz files{}",
                   folder.string(), picture_formats,
                   skipped_ == 0 ? "" : ", only " + describe_skipped());
    }
    if (skipped_ != 0) listing.notes.push_back("skipped " + describe_skipped());
    std::ranges::sort(items, {}, &DataItem::path);
    std::ranges::move(items, std::back_inserter(listing.items));
  }

 private:
  void search(const fs::path& folder, const std::string& label) {
    std::error_code failure;
    // A link may lead back to a folder that it lies in.
    const fs::path identity = canonical(folder, failure);
    if (!open_folders_.insert(identity).second) return;
    for (fs::directory_iterator entry(folder, failure); entry != fs::directory_iterator();
         entry.increment(failure)) {
      const fs::path& path = entry->path();
      const std::string name = path.filename().string();
      const bool hidden = name.starts_with('.') || name == "__MACOSX";
      const FileKind kind = hidden ? FileKind::other : kind_of_file(path);
      std::error_code broken_link;
      if (!hidden && entry->is_directory(broken_link)) {
        search(path, label.empty() ? name : label);
      } else if (kind == FileKind::other) {
        skip(path.string());
      } else {
        found_[kind].push_back({path.string(), label});
      }
    }
    if (failure) fail_invalid("cannot list '{}': {}", folder.string(), failure.message());
    open_folders_.erase(identity);
  }

  void skip(const std::string& path) {
    if (skipped_++ == 0 || path < first_skipped_) first_skipped_ = path;
  }

  [[nodiscard]] std::string describe_skipped() const {
    if (skipped_ == 1) return fmt::format("1 other file, '{}'", first_skipped_);
    return fmt::format("{} other files, such as '{}'", skipped_, first_skipped_);
  }

  std::map<FileKind, std::vector<DataItem>> found_;
  std::set<fs::path> open_folders_;
  std::size_t skipped_ = 0;
  std::string first_skipped_;
};

struct LabelColumn {
  char delimiter;
  std::size_t index;
};

std::optional<LabelColumn> find_label_column(std::string_view heading) {
  for (const std::string_view title : {"label", "class_id", "class", "target", "category"}) {
    for (const char delimiter : {'\t', ';', ','}) {
      const CsvRow row = parse_csv_row(heading, delimiter);
      const std::optional<std::size_t> index = row.column(title);
      if (row.cells.size() > 1 && index) return LabelColumn{delimiter, *index};
    }
  }
  return std::nullopt;
}

/// A line is a path and perhaps a label. Both may hold spaces, so the path ends where a file's
/// extension meets a separator, and that file exists. Under a heading that names the labels'
/// column, it is a row of cells instead.
class ListReader {
 public:
  ListReader(fs::path list, std::span<const fs::path> roots, DataListing& listing)
      : list_(std::move(list)), roots_(roots), listing_(listing) {}

  void read() && {
    for_each_line(list_, [&](std::string_view line, std::size_t number) { add(line, number); });
    if (!has_items_) {
      fail_invalid("{}: expected a list of pictures or NumPy files, found none", list_.string());
    }
  }

 private:
  static constexpr std::string_view separators = " \t,;|";
  static constexpr std::string_view quotes = "\"'";

  /// Beside the list, or else from the working folder, as Darknet's lists are meant.
  [[nodiscard]] std::optional<fs::path> locate(std::string name) const {
    for (int attempt = 0; attempt < 2; ++attempt) {
      if (fs::path beside = list_.parent_path() / name; is_file(beside)) return beside;
      if (is_file(name)) return name;
      for (const fs::path& root : roots_) {
        if (is_file(root / name)) return root / name;
      }
      std::ranges::replace(name, '\\', '/');
    }
    return std::nullopt;
  }

  static std::string_view unquoted(std::string_view text) {
    const bool quoted = text.size() >= 2 && text.front() == text.back() &&
                        quotes.find(text.front()) != std::string_view::npos;
    return quoted ? trim(text.substr(1, text.size() - 2)) : text;
  }

  /// A path may hold separators, so each of them may be its end.
  static std::vector<std::string_view> possible_paths(std::string_view line) {
    std::vector<std::string_view> starts;
    for (std::size_t end = 0; end < line.size();) {
      end = std::min(line.find_first_of(separators, end + 1), line.size());
      if (end > PATH_MAX) break;
      starts.push_back(line.substr(0, end));
    }
    return starts;
  }

  [[noreturn]] static void refuse_missing(std::string_view name) {
    fail_invalid("there is no file '{}', neither beside the list nor in the working folder", name);
  }

  static bool names_data(std::string_view name) { return kind_of_file(name) != FileKind::other; }

  [[nodiscard]] std::optional<DataItem> item_in_row(std::string_view row, LabelColumn label) const {
    const std::vector<std::string> cells = parse_csv_row(row, label.delimiter).cells;
    const auto name = std::ranges::find_if(cells, names_data);
    if (name == cells.end()) return std::nullopt;
    const std::optional<fs::path> path = locate(*name);
    if (!path) refuse_missing(*name);
    return DataItem{path->string(), label.index < cells.size() ? cells[label.index] : ""};
  }

  [[nodiscard]] std::optional<DataItem> item_in_line(std::string_view line) const {
    line = trim(line, separators);
    std::string_view missing;
    for (const std::string_view start : possible_paths(line)) {
      const std::string_view name = unquoted(start);
      if (!names_data(name)) continue;
      if (const std::optional<fs::path> path = locate(std::string(name))) {
        const std::string_view label = trim(line.substr(start.size()), separators);
        return DataItem{path->string(), std::string(unquoted(label))};
      }
      if (missing.empty()) missing = name;
    }
    if (!missing.empty()) refuse_missing(missing);
    return std::nullopt;
  }

  /// Of any kind; such a line is no heading.
  [[nodiscard]] bool names_a_file(std::string_view line) const {
    const auto exists = [&](std::string_view name) {
      return locate(std::string(unquoted(name))).has_value();
    };
    if (label_column_) {
      return std::ranges::any_of(parse_csv_row(line, label_column_->delimiter).cells, exists);
    }
    return std::ranges::any_of(possible_paths(trim(line, separators)), exists);
  }

  void add(std::string_view line, std::size_t number) {
    if (trim(line, separators).empty()) return;  // a spreadsheet's empty row
    if (auto item = label_column_ ? item_in_row(line, *label_column_) : item_in_line(line)) {
      item->line = number;
      listing_.items.push_back(std::move(*item));
      has_items_ = true;
      return;
    }
    if (names_a_file(line)) {
      fail_invalid("expected a picture ({}), a video, or an .npy or .npz file, found '{}'",
                   picture_formats, line.substr(0, 80));
    }
    if (has_items_ || ++headings_ > most_headings) {
      fail_invalid("expected the path of a picture or a NumPy file, found '{}'",
                   line.substr(0, 80));
    }
    if (const std::optional<LabelColumn> column = find_label_column(line)) {
      label_column_ = column;
    } else {
      listing_.notes.push_back(fmt::format(
          "{}: line {} names no picture, so it is taken for a heading", list_.string(), number));
    }
  }

  static constexpr int most_headings = 4;

  fs::path list_;
  std::span<const fs::path> roots_;
  DataListing& listing_;
  bool has_items_ = false;
  int headings_ = 0;
  std::optional<LabelColumn> label_column_;
};

bool looks_like_list(const fs::path& path) {
  const std::string extension = extension_of(path);
  if (extension == ".txt" || extension == ".csv" || extension == ".tsv") return true;
  try {
    (void)read_text(path, StrayBytes::keep);
    return true;
  } catch (const Error& error) {
    if (!blames_input(error)) throw;
    return false;  // Reading it as a picture will tell what is wrong.
  }
}

void add_place(const fs::path& place, std::span<const fs::path> roots, DataListing& listing) {
  std::error_code failure;
  const bool is_folder = is_directory(place, failure);
  if (failure) fail_invalid("cannot open '{}': {}", place.string(), failure.message());
  if (is_folder) {
    FolderSearch().add_to(listing, place);
  } else if (kind_of_file(place) == FileKind::other && looks_like_list(place)) {
    ListReader(place, roots, listing).read();
  } else {
    listing.items.push_back({place.string()});
  }
}

}  // namespace

DataListing list_data(std::span<const fs::path> places, std::span<const fs::path> roots,
                      std::string_view split) {
  DataListing listing;
  for (const fs::path& place : places) {
    if (!is_yaml(place)) {
      add_place(place, roots, listing);
      continue;
    }
    if (places.size() > 1)
      fail_invalid("{}: a data set's YAML cannot be joined to other data", place.string());
    for (const fs::path& part :
         places_of_split(listing.data_set.emplace(read_data_set(place)), split, listing.notes)) {
      add_place(part, roots, listing);
    }
  }
  const auto holds_tensors = [](const DataItem& item) {
    return kind_of_file(item.path) == FileKind::tensors;
  };
  const auto odd = std::ranges::adjacent_find(listing.items, std::not_equal_to(), holds_tensors);
  if (odd != listing.items.end()) {
    fail_invalid("expected pictures or NumPy files, found both: '{}' and '{}'", odd[0].path,
                 odd[1].path);
  }
  return listing;
}

}  // namespace tachy
