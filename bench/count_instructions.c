/* A QEMU plugin that prints how many guest instructions ran. `scripts/arm` builds and loads it. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

/* From version 4 of QEMU's plugin interface, whose header is not packaged. */
struct block;
typedef void on_block(uint64_t plugin, struct block *);
typedef void on_run(unsigned cpu, void *data);
typedef void on_end(uint64_t plugin, void *data);
size_t qemu_plugin_tb_n_insns(const struct block *);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, on_block *);
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, on_run *, int flags, void *data);
void qemu_plugin_register_atexit_cb(uint64_t plugin, on_end *, void *data);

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

int qemu_plugin_install(uint64_t plugin, const void *qemu, int count, char **arguments) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, watch);
  qemu_plugin_register_atexit_cb(plugin, print, NULL);
  return 0;
}
