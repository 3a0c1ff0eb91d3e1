// Preloaded into Redis: while the file "disk-fault" is in its directory, appends to its log go wrong. The file holds
// "tear N" or "full N". N more bytes reach the log, and then Redis dies or the disk is full.
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_log(int file) {
  char link[32], path[PATH_MAX] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  return readlink(link, path, sizeof path - 1) > 0 && strstr(path, ".incr") != NULL;
}

ssize_t write(int file, const void *bytes, size_t length) {
  static size_t used;
  FILE *orders = access("disk-fault", F_OK) == 0 && is_log(file) ? fopen("disk-fault", "r") : NULL;
  if (!orders) return syscall(SYS_write, file, bytes, length);
  char fault[5];
  size_t room;
  int fields = fscanf(orders, "%4s %zu", fault, &room);
  fclose(orders);
  if (fields != 2) return syscall(SYS_write, file, bytes, length);

  size_t fitting = length < room - used ? length : room - used;
  ssize_t written = syscall(SYS_write, file, bytes, fitting);
  used += fitting;
  if (fitting < length && fault[0] == 't') kill(getpid(), SIGKILL);
  if (written > 0) return written;
  errno = ENOSPC;
  return -1;
}
