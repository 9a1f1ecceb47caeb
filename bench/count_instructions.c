/* A QEMU plugin that prints how many guest instructions have run, at the exit and whenever the guest
 * calls getppid. `scripts/arm` builds and loads it. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

/* From version 4 of QEMU's plugin interface, whose header is not packaged. */
struct block;
typedef void on_block(uint64_t plugin, struct block *);
typedef void on_run(unsigned cpu, void *data);
typedef void on_end(uint64_t plugin, void *data);
typedef void on_call(uint64_t plugin, unsigned cpu, int64_t number, uint64_t, uint64_t, uint64_t,
                     uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t plugin, on_call *);
size_t qemu_plugin_tb_n_insns(const struct block *);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, on_block *);
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, on_run *, int flags, void *data);
void qemu_plugin_register_atexit_cb(uint64_t plugin, on_end *, void *data);

enum { GETPPID = 173 }; /* on 64-bit ARM */

const int qemu_plugin_version = 4;
static atomic_uint_fast64_t instructions;

static void add(unsigned cpu, void *length) {
  atomic_fetch_add_explicit(&instructions, (uintptr_t)length, memory_order_relaxed);
}

static void watch(uint64_t plugin, struct block *block) {
  qemu_plugin_register_vcpu_tb_exec_cb(block, add, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void print(uint64_t plugin, void *data) {
  fprintf(stderr, "instructions: %" PRIuFAST64 "\n", atomic_load(&instructions));
}

static void mark(uint64_t plugin, unsigned cpu, int64_t number, uint64_t a, uint64_t b, uint64_t c,
                 uint64_t d, uint64_t e, uint64_t f, uint64_t g, uint64_t h) {
  if (number == GETPPID) print(plugin, NULL);
}

int qemu_plugin_install(uint64_t plugin, const void *qemu, int count, char **arguments) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, watch);
  qemu_plugin_register_atexit_cb(plugin, print, NULL);
  qemu_plugin_register_vcpu_syscall_cb(plugin, mark);
  return 0;
}
