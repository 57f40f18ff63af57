#include "common/child/confine.h"

#include "common/base/log.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sysexits.h>

void confine(void)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0 || prctl(PR_SET_DUMPABLE, 0L) < 0)
        log_fatal(EX_OSERR, "cannot give up privileges: %s", g_strerror(errno));
}
