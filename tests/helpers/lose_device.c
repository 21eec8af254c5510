/* Preloaded into a worker. While the file that LOSE_DEVICE names exists, Vulkan reports the card as lost. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef void *(*Find)(void *, const char *);
static Find find_in_device;
static int (*submit)(void *, unsigned, const void *, void *);

static int faulty_submit(void *queue, unsigned count, const void *work, void *fence) {
    return access(getenv("LOSE_DEVICE"), F_OK) ? submit(queue, count, work, fence) : -4;
}

static void *faulty_find(void *device, const char *name);

static void *replaced(const char *name, void *real) {
    if (real && !strcmp(name, "vkQueueSubmit")) return submit = real, faulty_submit;
    if (real && !strcmp(name, "vkGetDeviceProcAddr")) return find_in_device = real, faulty_find;
    return real;
}

static void *faulty_find(void *device, const char *name) { return replaced(name, find_in_device(device, name)); }

void *vkGetInstanceProcAddr(void *instance, const char *name) {
    return replaced(name, ((Find)dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr"))(instance, name));
}
