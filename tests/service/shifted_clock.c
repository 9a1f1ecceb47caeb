/* Preloaded, it adds to the time of day the seconds that the link at $CLOCK_SHIFT names. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
  char seconds[32] = {0};
  int result = syscall(SYS_clock_gettime, clock, time);
  if (clock == CLOCK_REALTIME && readlink(getenv("CLOCK_SHIFT"), seconds, 31) > 0)
    time->tv_sec += atoll(seconds);
  return result;
}
