/* A stand-in libnvidia-ml.so.1, with only what the device plugin and GFD call.
 *
 * It reads the file that STAND_IN_MACHINE names, which machine.py writes. Each MIG instance holds
 * one compute instance of its full size, as mig-parted makes them. */

#include <stdio.h>
#include <stdlib.h>

#include "nvml.h"

enum { MAX_GPUS = 16, MAX_INSTANCES = 16, MIB = 1 << 20 };

/* `slices` is 0 for a profile that the card lacks. */
typedef struct {
    unsigned compute_profile, slices, mib;
} Profile;

/* A GPU, or a MIG instance if it has a parent. Every kind of handle points at one of these. */
typedef struct Device {
    struct Device *parent;
    unsigned index, profile, instances;
} Device;

static char name[NVML_DEVICE_NAME_V2_BUFFER_SIZE], driver[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
static unsigned mib, has_mig, gpu_count;
static int major, minor;
static Profile profiles[NVML_GPU_INSTANCE_PROFILE_COUNT];
static Device gpus[MAX_GPUS], instances[MAX_GPUS][MAX_INSTANCES];

#define DEVICE(handle) (*(Device **)&(handle))
#define ANSWER(target, value) return (target) = (value), NVML_SUCCESS

static unsigned number_below(FILE *file, unsigned limit) {
    unsigned number;
    if (fscanf(file, "%u", &number) != 1 || number >= limit) abort();
    return number;
}

__attribute__((constructor)) static void read_machine(void) {
    FILE *file = fopen(getenv("STAND_IN_MACHINE"), "r");
    const char *card = "%95[^\n] %79s %u %d.%d %u";
    if (!file || fscanf(file, card, name, driver, &mib, &major, &minor, &has_mig) != 6) abort();
    for (unsigned left = number_below(file, NVML_GPU_INSTANCE_PROFILE_COUNT + 1); left; left--) {
        Profile *p = &profiles[number_below(file, NVML_GPU_INSTANCE_PROFILE_COUNT)];
        if (fscanf(file, "%u %u %u", &p->compute_profile, &p->slices, &p->mib) != 3) abort();
    }
    gpu_count = number_below(file, MAX_GPUS + 1);
    for (unsigned g = 0; g < gpu_count; g++) {
        gpus[g] = (Device){.index = g, .instances = number_below(file, MAX_INSTANCES + 1)};
        for (unsigned i = 0; i < gpus[g].instances; i++) {
            unsigned profile = number_below(file, NVML_GPU_INSTANCE_PROFILE_COUNT);
            instances[g][i] = (Device){.parent = &gpus[g], .index = i, .profile = profile};
        }
    }
    fclose(file);
}

/* The system */

nvmlReturn_t nvmlInit(void) { return NVML_SUCCESS; }
nvmlReturn_t nvmlShutdown(void) { return NVML_SUCCESS; }
const char *nvmlErrorString(nvmlReturn_t result) { return "refused by the stand-in NVML"; }
nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *version) { ANSWER(*version, 13000); }
nvmlReturn_t nvmlDeviceGetCount(unsigned *count) { ANSWER(*count, gpu_count); }

nvmlReturn_t nvmlSystemGetDriverVersion(char *text, unsigned length) {
    snprintf(text, length, "%s", driver);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *gpu) {
    if (index >= gpu_count) return NVML_ERROR_INVALID_ARGUMENT;
    ANSWER(DEVICE(*gpu), &gpus[index]);
}

/* GPUs */

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t gpu, char *text, unsigned length) {
    snprintf(text, length, "%s", name);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t handle, char *text, unsigned length) {
    Device *device = DEVICE(handle);
    if (device->parent) snprintf(text, length, "MIG-%u-%u", device->parent->index, device->index);
    else snprintf(text, length, "GPU-%u", device->index);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t gpu, unsigned *number) {
    ANSWER(*number, DEVICE(gpu)->index);
}

/* In a domain that the host lacks, since the programs look the address up in /sys. */
nvmlReturn_t nvmlDeviceGetPciInfo(nvmlDevice_t gpu, nvmlPciInfo_t *info) {
    snprintf(info->busId, sizeof info->busId, "0000FFFE:%02X:00.0", DEVICE(gpu)->index);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t handle, nvmlMemory_t *memory) {
    Device *device = DEVICE(handle);
    unsigned long long size = device->parent ? profiles[device->profile].mib : mib;
    ANSWER(memory->total, size * MIB);
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t gpu, int *first, int *second) {
    *first = major;
    ANSWER(*second, minor);
}

/* GFD then works the family out itself, instead of repeating the catalogue's. */
nvmlReturn_t nvmlDeviceGetArchitecture(nvmlDevice_t gpu, nvmlDeviceArchitecture_t *architecture) {
    ANSWER(*architecture, NVML_DEVICE_ARCH_UNKNOWN);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t gpu, unsigned *current, unsigned *pending) {
    if (!has_mig) return NVML_ERROR_NOT_SUPPORTED;
    *pending = DEVICE(gpu)->instances ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
    ANSWER(*current, *pending);
}

nvmlReturn_t nvmlDeviceGetGpuInstanceProfileInfo(nvmlDevice_t gpu, unsigned id,
                                                 nvmlGpuInstanceProfileInfo_t *info) {
    if (id >= NVML_GPU_INSTANCE_PROFILE_COUNT) return NVML_ERROR_INVALID_ARGUMENT;
    if (!profiles[id].slices) return NVML_ERROR_NOT_SUPPORTED;
    info->sliceCount = profiles[id].slices;
    info->memorySizeMB = profiles[id].mib;
    ANSWER(info->id, id);
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t gpu, unsigned *count) {
    ANSWER(*count, MAX_INSTANCES);
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t gpu, unsigned index,
                                                 nvmlDevice_t *instance) {
    if (index >= DEVICE(gpu)->instances) return NVML_ERROR_NOT_FOUND;
    ANSWER(DEVICE(*instance), &instances[DEVICE(gpu)->index][index]);
}

nvmlReturn_t nvmlDeviceGetGpuInstanceById(nvmlDevice_t gpu, unsigned id,
                                          nvmlGpuInstance_t *instance) {
    return nvmlDeviceGetMigDeviceHandleByIndex(gpu, id, (nvmlDevice_t *)instance);
}

/* MIG instances */

nvmlReturn_t nvmlDeviceIsMigDeviceHandle(nvmlDevice_t handle, unsigned *is_mig) {
    ANSWER(*is_mig, DEVICE(handle)->parent != NULL);
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t instance,
                                                          nvmlDevice_t *gpu) {
    ANSWER(DEVICE(*gpu), DEVICE(instance)->parent);
}

nvmlReturn_t nvmlDeviceGetAttributes(nvmlDevice_t instance, nvmlDeviceAttributes_t *attributes) {
    Profile *profile = &profiles[DEVICE(instance)->profile];
    attributes->gpuInstanceSliceCount = attributes->computeInstanceSliceCount = profile->slices;
    ANSWER(attributes->memorySizeMB, profile->mib);
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t instance, unsigned *id) {
    ANSWER(*id, DEVICE(instance)->index);
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t instance, unsigned *id) { ANSWER(*id, 0); }

nvmlReturn_t nvmlGpuInstanceGetInfo(nvmlGpuInstance_t instance, nvmlGpuInstanceInfo_t *info) {
    ANSWER(info->profileId, DEVICE(instance)->profile);
}

nvmlReturn_t nvmlGpuInstanceGetComputeInstanceById(nvmlGpuInstance_t instance, unsigned id,
                                                   nvmlComputeInstance_t *compute) {
    ANSWER(DEVICE(*compute), DEVICE(instance));
}

nvmlReturn_t nvmlGpuInstanceGetComputeInstanceProfileInfo(nvmlGpuInstance_t instance, unsigned id,
                                                          unsigned engine,
                                                          nvmlComputeInstanceProfileInfo_t *info) {
    if (id != profiles[DEVICE(instance)->profile].compute_profile) return NVML_ERROR_NOT_SUPPORTED;
    ANSWER(info->id, id);
}

nvmlReturn_t nvmlComputeInstanceGetInfo(nvmlComputeInstance_t compute,
                                        nvmlComputeInstanceInfo_t *info) {
    ANSWER(info->profileId, profiles[DEVICE(compute)->profile].compute_profile);
}
