#include "datasets/labels.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tasks/presets.hpp"

namespace tachy {
namespace {

std::string folded_name(std::string_view name) {
  std::string text = lower_case(trim(name));
  std::ranges::replace(text, '_', ' ');
  return text;
}

/// A spreadsheet may have made it 3.0.
std::optional<std::int64_t> class_number(std::string_view label) {
  const std::optional<double> number = number_in<double>(label);
  if (!number || *number != std::floor(*number) || std::abs(*number) > 1e15) return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

std::string whereabouts(const DataItem& item) {
  return item.line == 0 ? item.path : fmt::format("line {} of the list ({})", item.line, item.path);
}

}  // namespace

ClassIndex::ClassIndex(const std::vector<std::string>& names) {
  for (std::int64_t id = 0; id < std::ssize(names); ++id) {
    const auto add = [&](auto& index, std::string_view word) {
      const auto entry = index.emplace(folded_name(word), id).first;
      if (entry->second != id) entry->second.reset();
    };
    const std::string_view name = names[static_cast<std::size_t>(id)];
    add(whole_, name);
    const std::string_view synonym = name.substr(0, name.find(','));
    add(partial_, synonym);
    const std::string_view first_word = synonym.substr(0, synonym.find(' '));
    if (first_word.size() > 1 && number_in<std::int64_t>(first_word.substr(1))) {
      add(partial_, first_word);
      add(partial_, synonym.substr(first_word.size()));
    }
  }
  // Its folders are named after WordNet's ids. A background class may come first.
  const std::int64_t first = std::ssize(names) - std::ssize(imagenet_names());
  if (first >= 0 && std::ranges::equal(std::span(names).subspan(first), imagenet_names())) {
    for (std::int64_t id = first; const std::string& word : imagenet_wordnet_ids())
      partial_[word] = id++;
  }
}

std::optional<std::int64_t> ClassIndex::find(std::string_view name) const {
  for (const auto* index : {&whole_, &partial_}) {
    if (const auto found = index->find(folded_name(name)); found != index->end()) {
      return found->second;
    }
  }
  return std::nullopt;
}

std::vector<std::int64_t> classes_named(std::span<const std::string> words,
                                        const std::vector<std::string>& names) {
  const ClassIndex index(names);
  std::vector<std::int64_t> classes;
  for (const std::string& word : words) {
    const std::optional<std::int64_t> named = index.find(word);
    const std::int64_t number = number_in<std::int64_t>(trim(word)).value_or(-1);
    const bool is_number = number >= 0 && (names.empty() || number < std::ssize(names));
    if (!named && !is_number) {
      fail_invalid("'classes': the model has no class '{}'{}", word,
                   names.empty() ? "; to use names, set 'names'"
                                 : fmt::format("; it has {}, from '{}' to '{}'", names.size(),
                                               names.front(), names.back()));
    }
    if (named && is_number && *named != number) {
      fail_invalid(
          "'classes': '{}' is the name of class {}, and the number of '{}'; rename the classes "
          "with 'names'",
          word, *named, names[number]);
    }
    classes.push_back(named.value_or(number));
  }
  std::ranges::sort(classes);
  return classes;
}

std::vector<std::optional<std::int64_t>> match_names(const std::vector<std::string>& of_data_set,
                                                     const std::vector<std::string>& of_model) {
  const ClassIndex index(of_model);
  std::vector<std::optional<std::int64_t>> matches;
  bool is_in_order = true;
  for (const std::string& name : of_data_set) {
    const std::int64_t place = std::ssize(matches);
    is_in_order &= matches.emplace_back(index.find(name)).value_or(place) == place;
  }
  if (is_in_order) matches.clear();
  return matches;
}

std::map<std::string, std::int64_t> classes_of_labels(const DataListing& listing,
                                                      const std::vector<std::string>& names,
                                                      std::int64_t classes,
                                                      std::vector<std::string>& notes) {
  std::map<std::string, const DataItem*> first_uses;
  for (const DataItem& item : listing.items) {
    if (item.label.empty()) {
      fail_invalid("{} has no label; give a list of paths and classes, or a folder for each class",
                   whereabouts(item));
    }
    first_uses.emplace(item.label, &item);
  }

  const ClassIndex index(names);
  const auto all_labels = [&](const auto& holds) {
    return std::ranges::all_of(first_uses, [&](const auto& use) { return holds(use.first); });
  };
  const auto in_range = [&](const std::string& label) {
    const std::int64_t number = class_number(label).value_or(-1);
    return number >= 0 && number < classes;
  };
  const bool by_name =
      all_labels([&](const std::string& label) { return index.find(label).has_value(); });
  std::int64_t position = 0;
  const bool names_allow_order = all_labels([&](const std::string& label) {
    const std::int64_t place = position++;
    return index.find(label).value_or(place) == place;
  });
  const bool by_order = !by_name && !all_labels(in_range) && listing.items.front().line == 0 &&
                        std::ssize(first_uses) == classes && names_allow_order;
  if (by_order) {
    notes.push_back(
        fmt::format("the {} folders are taken for the classes in sorted order, from '{}'", classes,
                    first_uses.begin()->first));
  }

  std::map<std::string, std::int64_t> result;
  for (const auto& [label, item] : first_uses) {
    std::optional<std::int64_t> id = by_order ? std::ssize(result) : index.find(label);
    if (!by_name && !by_order && in_range(label)) id = class_number(label);
    if (!id) {
      fail_invalid("{}: expected a class from 0 to {}{}, found '{}'{}", whereabouts(*item),
                   classes - 1, names.empty() ? "" : " or the name of one", label,
                   names.empty() && !class_number(label) ? "; to use names, set 'names'" : "");
    }
    result[label] = *id;
  }
  return result;
}

void fail_other_task(ModelTask task, std::string_view found) {
  if (task == ModelTask::obb) {
    fail_invalid("a rotated box is labelled by its four corners, but the labels hold {}", found);
  }
  fail_invalid(
      "the task '{}' is scored on {}, but the labels hold {}; --task detect scores only the boxes",
      word_for(task), task == ModelTask::pose ? "key points" : "outlines", found);
}

std::vector<std::filesystem::path> places_of_labels(
    const std::filesystem::path& picture, const std::optional<std::filesystem::path>& folder,
    std::span<const std::string> siblings, std::string_view extension) {
  const std::filesystem::path beside =
      absolute(picture).lexically_normal().replace_extension(extension);
  if (folder)
    return {*folder / beside.parent_path().filename() / beside.filename(),
            *folder / beside.filename()};
  constexpr std::string_view images = "/images/";
  const std::size_t at = lower_case(beside.string()).rfind(images);
  if (at == std::string::npos) return {};
  std::vector<std::filesystem::path> places(siblings.size());
  std::ranges::transform(siblings, places.begin(), [&](const std::string& name) {
    return beside.string().replace(at + 1, images.size() - 2, name);
  });
  return places;
}

std::optional<std::filesystem::path> first_existing(std::vector<std::filesystem::path> places) {
  std::error_code missing;
  for (std::filesystem::path& place : places) {
    if (exists(place, missing)) return place;
    if (exists(place.replace_extension(place.extension() == ".txt" ? ".TXT" : ".PNG"), missing))
      return place;
  }
  return std::nullopt;
}

void expect_own_labels(const DataListing& listing,
                       const std::function<std::string(const DataItem&)>& entry_of) {
  const auto folder_of = [](const DataItem& item) {
    return std::filesystem::absolute(item.path).lexically_normal().parent_path();
  };
  std::map<std::string, const DataItem*> owners;
  for (const DataItem& item : listing.items) {
    const auto [owner, is_new] = owners.emplace(entry_of(item), &item);
    if (is_new || owner->first.empty() || folder_of(*owner->second) == folder_of(item)) continue;
    fail_invalid("both '{}' and '{}' would get the labels of '{}'; score one folder at a time",
                 owner->second->path, item.path, owner->first);
  }
}

}  // namespace tachy
