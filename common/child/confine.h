/* What every daemon gives up before it has a secret. */
#pragma once

/*
 * Neither the process nor what it starts can gain privileges; it leaves no core dump, and its
 * memory, environment and descriptors are closed to other processes of its user.
 */
void confine(void);
