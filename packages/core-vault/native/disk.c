/* Reads at an offset, so that threads and forked processes can share a descriptor. */
#define _POSIX_C_SOURCE 200809L
#define _FILE_OFFSET_BITS 64

#ifdef _WIN32
#include <io.h>
#include <windows.h>
#else
#include <errno.h>
#include <unistd.h>
#endif

#include "vault.h"

bool read_at(int file, uint64_t offset, size_t size, void *buffer) {
    for (size_t done = 0; done < size;) {
#ifdef _WIN32
        OVERLAPPED place = {0};
        place.Offset = (DWORD)(offset + done);
        place.OffsetHigh = (DWORD)((offset + done) >> 32);
        DWORD got;
        if (!ReadFile((HANDLE)_get_osfhandle(file), (char *)buffer + done, (DWORD)(size - done), &got,
                      &place))
            return false;
#else
        ssize_t got = pread(file, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got < 0 && errno == EINTR) continue;
#endif
        if (got <= 0) return false;
        done += (size_t)got;
    }
    return true;
}
