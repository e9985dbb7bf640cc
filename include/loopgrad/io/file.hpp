#pragma once

// Reading a file, and replacing one atomically, through POSIX.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <loopgrad/data/errors.hpp>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace loopgrad {

/// A file that cannot be read or written, or that does not hold what was asked for.
class FileError : public Error {
 public:
  using Error::Error;
};

namespace detail::io {

/// A call and the file that it was given, for error messages.
struct Request {
  const char* operation;
  std::filesystem::path path;

  template <class E = FileError>
  [[noreturn, gnu::cold]] void fail(const std::string& cause) const {
    raise_text<E>("loopgrad: " + std::string(operation) + ": " + path.string() + ": " + cause);
  }

  [[noreturn, gnu::cold]] void fail_with_errno(const char* action) const {
    const int code = errno;
    fail(std::string(action) + ": " + std::generic_category().message(code));
  }
};

class Descriptor {
 public:
  explicit Descriptor(int opened = -1) noexcept : number_(opened) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(); }

  [[nodiscard]] int get() const noexcept { return number_; }

  /// Closes what it held, and returns whether that worked.
  bool reset(int opened = -1) noexcept {
    const int previous = std::exchange(number_, opened);
    return previous < 0 || ::close(previous) == 0;
  }

 private:
  int number_;
};

// macOS refuses a single transfer of 2 GiB.
inline constexpr std::int64_t max_transfer_bytes = std::int64_t{1} << 30;

class InputFile : public Request {
 public:
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  explicit InputFile(Request request)
      : Request(std::move(request)), descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    struct stat status{};
    if (descriptor_.get() < 0 || ::fstat(descriptor_.get(), &status) != 0) fail_with_errno("cannot open it");
    if (!S_ISREG(status.st_mode)) fail("it is not a regular file");
    size_ = status.st_size;
  }

  [[nodiscard]] std::int64_t size() const noexcept { return size_; }

  /// Throws unless `count` bytes follow `offset`. Call it before allocating room for them.
  void require(std::int64_t offset, std::int64_t count, const std::string& part) const {
    if (count > size_ - offset) {
      fail("it is truncated: " + part + " needs " + std::to_string(count) + " bytes, and " +
           std::to_string(size_ - offset) + " remain");
    }
  }

  void read(std::int64_t offset, std::int64_t count, void* into) const {
    for (std::int64_t done = 0; done < count;) {
      const auto wanted = static_cast<std::size_t>(std::min(count - done, max_transfer_bytes));
      const ssize_t got = ::pread(descriptor_.get(), static_cast<char*>(into) + done, wanted, offset + done);
      if (got > 0)
        done += got;
      else if (got == 0)
        fail("it was truncated while being read");
      else if (errno != EINTR)
        fail_with_errno("cannot read it");
    }
  }

  [[nodiscard]] std::string read_text(std::int64_t offset, std::int64_t count, const std::string& part) const {
    require(offset, count, part);
    std::string text(static_cast<std::size_t>(count), '\0');
    read(offset, count, text.data());
    return text;
  }

 private:
  Descriptor descriptor_;
  std::int64_t size_ = 0;
};

/// Writes beside the target, which stays as it was until `commit` renames the finished file over it.
class AtomicFile : public Request {
 public:
  explicit AtomicFile(Request request) : Request(std::move(request)), target_(follow_links()) {
    struct stat old{};
    const bool replaces = ::stat(target_.c_str(), &old) == 0;
    if (replaces && !S_ISREG(old.st_mode)) fail("it is not a regular file");
    // Renaming would get round the file's own permissions.
    if (replaces && ::access(target_.c_str(), W_OK) != 0) fail_with_errno("cannot replace it");
    const mode_t mode = replaces ? old.st_mode & 0777U : 0666U;
    create_temporary(mode);
    if (replaces) {
      // Undoes the umask. A file system without modes refuses, which does no harm.
      static_cast<void>(::fchmod(descriptor_.get(), mode));
    }
  }
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() {
    if (!temporary_.empty()) ::unlink(temporary_.c_str());
  }

  void write(const void* bytes, std::int64_t count) {
    for (std::int64_t done = 0; done < count;) {
      const auto wanted = static_cast<std::size_t>(std::min(count - done, max_transfer_bytes));
      const ssize_t written = ::write(descriptor_.get(), static_cast<const char*>(bytes) + done, wanted);
      if (written >= 0)
        done += written;
      else if (errno != EINTR)
        fail_with_errno("cannot write it");
    }
  }

  void write(std::string_view text) { write(text.data(), static_cast<std::int64_t>(text.size())); }

  void commit() {
    if (::fsync(descriptor_.get()) != 0 || !descriptor_.reset()) fail_with_errno("cannot write it");
    if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_with_errno("cannot replace it");
    temporary_.clear();
    // Makes the rename durable. Where that fails, a crash still leaves one whole file or the other.
    const Descriptor folder(::open((target_.parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC));
    static_cast<void>(::fsync(folder.get()));
  }

 private:
  /// Saving through a symbolic link replaces what it points to.
  [[nodiscard]] std::filesystem::path follow_links() const {
    constexpr int max_links = 40;
    std::filesystem::path current = path;
    for (int links = 0; links < max_links; ++links) {
      std::error_code not_a_link;
      const std::filesystem::path next = std::filesystem::read_symlink(current, not_a_link);
      if (not_a_link) return current;
      current = current.parent_path() / next;
    }
    fail("it leads through too many symbolic links");
  }

  void create_temporary(mode_t mode) {
    const std::string stem = ".loopgrad-" + std::to_string(::getpid()) + "-";
    for (int attempt = 0; descriptor_.get() < 0; ++attempt) {
      temporary_ = target_.parent_path() / (stem + std::to_string(attempt) + ".tmp");
      descriptor_.reset(::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
      if (descriptor_.get() < 0 && errno != EEXIST) fail_with_errno("cannot create a file in its folder");
    }
  }

  std::filesystem::path target_;
  std::filesystem::path temporary_;
  Descriptor descriptor_;
};

}  // namespace detail::io
}  // namespace loopgrad
