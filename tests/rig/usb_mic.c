/* An ALSA capture plugin that behaves like a strict USB microphone: 48 kHz, 16 bits, `channels` only,
 * paced by the clock, and open to one program at a time.
 * With another `format` it can be opened, but its samples make no sense.
 * With `mapped 1` it is read through mapped memory, as a real card is.
 *
 * It loops the raw file named by `audio`. While `<audio>.stall` exists no samples arrive;
 * once `audio` is deleted every transfer fails, as after unplugging.
 */
#include <alsa/asoundlib.h>
#include <alsa/pcm_external.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

enum { RATE = 48000, SAMPLE_BYTES = 2 };

struct microphone {
  snd_pcm_ioplug_t plug;
  int audio;
  off_t offset;
  snd_pcm_uframes_t captured;
  char stall_path[4096];
};

static int set_timer(snd_pcm_ioplug_t *plug, long long nanoseconds) {
  struct timespec period = {nanoseconds / 1000000000, nanoseconds % 1000000000};
  struct itimerspec timer = {.it_interval = period, .it_value = period};
  ((struct microphone *)plug->private_data)->captured = 0;
  return timerfd_settime(plug->poll_fd, 0, &timer, NULL);
}

static int on_prepare(snd_pcm_ioplug_t *plug) {
  return set_timer(plug, plug->period_size * 1000000000LL / RATE);
}

static int on_start(snd_pcm_ioplug_t *plug) { return 0; }

static int on_stop(snd_pcm_ioplug_t *plug) { return set_timer(plug, 0); }

static snd_pcm_sframes_t on_pointer(snd_pcm_ioplug_t *plug) {
  struct microphone *self = plug->private_data;
  uint64_t periods;
  if (read(plug->poll_fd, &periods, sizeof periods) > 0 && access(self->stall_path, F_OK) != 0)
    self->captured += periods * plug->period_size;
  if (self->captured - plug->appl_ptr > plug->buffer_size) return -EPIPE;
  return self->captured;
}

static snd_pcm_sframes_t on_transfer(snd_pcm_ioplug_t *plug, const snd_pcm_channel_area_t *areas,
                                     snd_pcm_uframes_t first, snd_pcm_uframes_t frames) {
  struct microphone *self = plug->private_data;
  struct stat file;
  if (fstat(self->audio, &file) != 0 || file.st_nlink == 0) return -ENODEV;
  char *to = (char *)areas[0].addr + first * plug->channels * SAMPLE_BYTES;
  for (size_t left = frames * plug->channels * SAMPLE_BYTES; left > 0;) {
    ssize_t got = pread(self->audio, to, left, self->offset);
    if (got <= 0) return -EIO;
    self->offset = (self->offset + got) % file.st_size;
    to += got;
    left -= got;
  }
  return frames;
}

static int on_close(snd_pcm_ioplug_t *plug) {
  struct microphone *self = plug->private_data;
  close(self->audio);
  close(plug->poll_fd);
  free(self);
  return 0;
}

static const snd_pcm_ioplug_callback_t CALLBACKS = {
    .prepare = on_prepare, .start = on_start,       .stop = on_stop,
    .pointer = on_pointer, .transfer = on_transfer, .close = on_close,
};

SND_PCM_PLUGIN_DEFINE_FUNC(usb_mic) {
  snd_config_t *entry;
  const char *path;
  if (stream != SND_PCM_STREAM_CAPTURE || snd_config_search(conf, "audio", &entry) < 0 ||
      snd_config_get_string(entry, &path) < 0)
    return -EINVAL;
  long channels = 2;
  if (snd_config_search(conf, "channels", &entry) == 0) snd_config_get_integer(entry, &channels);
  long mapped = 0;
  if (snd_config_search(conf, "mapped", &entry) == 0) snd_config_get_integer(entry, &mapped);
  snd_pcm_format_t format = SND_PCM_FORMAT_S16_LE;
  const char *format_name;
  if (snd_config_search(conf, "format", &entry) == 0 &&
      snd_config_get_string(entry, &format_name) == 0)
    format = snd_pcm_format_value(format_name);
  int audio = open(path, O_RDONLY | O_CLOEXEC);
  if (audio < 0) return -ENODEV;
  if (flock(audio, LOCK_EX | LOCK_NB) != 0) {
    close(audio);
    return -EBUSY;
  }

  struct microphone *self = calloc(1, sizeof *self);
  self->audio = audio;
  snprintf(self->stall_path, sizeof self->stall_path, "%s.stall", path);
  snd_pcm_ioplug_t *plug = &self->plug;
  plug->version = SND_PCM_IOPLUG_VERSION;
  plug->name = "virtual USB microphone";
  plug->flags = SND_PCM_IOPLUG_FLAG_BOUNDARY_WA;
  plug->callback = &CALLBACKS;
  plug->private_data = self;
  plug->poll_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
  plug->poll_events = POLLIN;
  int error = snd_pcm_ioplug_create(plug, name, stream, mode);
  if (error < 0) return error;

  unsigned access_type = mapped ? SND_PCM_ACCESS_MMAP_INTERLEAVED : SND_PCM_ACCESS_RW_INTERLEAVED;
  unsigned only_format = format;
  snd_pcm_ioplug_set_param_list(plug, SND_PCM_IOPLUG_HW_ACCESS, 1, &access_type);
  snd_pcm_ioplug_set_param_list(plug, SND_PCM_IOPLUG_HW_FORMAT, 1, &only_format);
  snd_pcm_ioplug_set_param_minmax(plug, SND_PCM_IOPLUG_HW_RATE, RATE, RATE);
  snd_pcm_ioplug_set_param_minmax(plug, SND_PCM_IOPLUG_HW_CHANNELS, channels, channels);
  snd_pcm_ioplug_set_param_minmax(plug, SND_PCM_IOPLUG_HW_PERIOD_BYTES, 256, 512 * 1024);
  snd_pcm_ioplug_set_param_minmax(plug, SND_PCM_IOPLUG_HW_PERIODS, 2, 32);
  *pcmp = plug->pcm;
  return 0;
}

SND_PCM_PLUGIN_SYMBOL(usb_mic);
