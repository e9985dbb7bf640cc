#pragma once

// Says what a file is when it is not in the format that was asked for.

#include <algorithm>
#include <array>
#include <cstdint>
#include <loopgrad/io/file.hpp>
#include <loopgrad/io/quoted.hpp>
#include <string>
#include <string_view>

namespace loopgrad::detail::io {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

struct KnownFormat {
  std::string_view signature;
  const char* description;
};

inline constexpr const char* pickle =
    "a Python pickle, such as an old PyTorch .pt; load it in Python and save it again";
inline constexpr const char* web_page = "a web page; download the file itself";

inline constexpr std::array<KnownFormat, 12> known_formats{{
    {npy_magic, "a .npy file; read it with load_npy"},
    {"version https://git-lfs", "a Git LFS pointer; fetch the file itself with git lfs pull"},
    {"PK\x03\x04",
     "a zip archive, such as PyTorch's .pt or NumPy's .npz; load it in Python, and save it with "
     "safetensors.torch.save_file or numpy.save"},
    {"\x80\x02\x8A\x0A", pickle},
    {"\x80\x04\x95", pickle},
    {"\x80\x05\x95", pickle},
    {"\x89HDF", "an HDF5 file"},
    {"GGUF", "a GGUF file"},
    {"\x1F\x8B\x08", "compressed with gzip; unpack it first"},
    {"<!DOCTYPE", web_page},
    {"<!doctype", web_page},
    {"<html", web_page},
}};

[[noreturn]] inline void fail_as_wrong_format(const InputFile& file, const std::string& wanted) {
  constexpr std::int64_t shown = 24;
  const std::string start = file.read_text(0, std::min(file.size(), shown), "the signature");
  const std::string refusal = "it is not a " + wanted + " file: it ";
  for (const KnownFormat& format : known_formats)
    if (start.starts_with(format.signature)) file.fail(refusal + "is " + format.description);
  // Safetensors has no signature: a 64-bit length, far below 2^32, comes before the JSON.
  if (start.find(std::string_view("\0\0\0\0{", 5)) == 4)
    file.fail(refusal + "is safetensors; read it with load_safetensors");
  file.fail(refusal + "starts with " + io::quoted(start));
}

}  // namespace loopgrad::detail::io
