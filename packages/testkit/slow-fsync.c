// Preloaded into a server: while the file named by SLOW_FSYNC_FILE exists, each fsync waits the milliseconds written in it.
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void dawdle(void) {
  char delay_ms[16] = {0};
  int file = open(getenv("SLOW_FSYNC_FILE"), O_RDONLY);
  if (file < 0) return;
  ssize_t length = read(file, delay_ms, sizeof delay_ms - 1);
  close(file);
  if (length > 0) usleep(atoi(delay_ms) * 1000);
}

int fsync(int file) {
  dawdle();
  return syscall(SYS_fsync, file);
}

int fdatasync(int file) {
  dawdle();
  return syscall(SYS_fdatasync, file);
}
