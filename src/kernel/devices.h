/* Keeps the program attached to the host's end of every pod's veth, as pods come and go. */
#pragma once

/* Starts the thread that attaches the program. It runs until the process ends. Returns 0 or a
 * negative errno. */
int nd_devices_follow(int program_fd);
