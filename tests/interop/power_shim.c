/* Preloaded by power.py, which does each sync in the disk's place.
 *
 * It sends the descriptor's number and no more: opening and closing the file here would free
 * SQLite's locks on it. */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int fsync(int file) {
    struct sockaddr_un disk = {.sun_family = AF_UNIX};
    snprintf(disk.sun_path + 1, sizeof disk.sun_path - 1, "%s", getenv("POWER_DISK"));
    int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char done;
    if (connect(line, (struct sockaddr *)&disk, sizeof disk) != 0 ||
        write(line, &file, sizeof file) != sizeof file || TEMP_FAILURE_RETRY(read(line, &done, 1)) != 1) {
        abort();
    }
    return close(line);
}

int fdatasync(int file) { return fsync(file); }
