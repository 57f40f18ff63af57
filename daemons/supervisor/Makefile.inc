lockstepd_SOURCES = \
	daemons/supervisor/admin.c daemons/supervisor/admin.h \
	daemons/supervisor/control.c daemons/supervisor/control.h \
	daemons/supervisor/crew.c daemons/supervisor/crew.h \
	daemons/supervisor/exposition.c daemons/supervisor/exposition.h \
	daemons/supervisor/main.c \
	daemons/supervisor/ports.c daemons/supervisor/ports.h \
	daemons/supervisor/process.c daemons/supervisor/process.h \
	daemons/supervisor/reload.c daemons/supervisor/reload.h \
	daemons/supervisor/secrets.c daemons/supervisor/secrets.h \
	daemons/supervisor/status.c daemons/supervisor/status.h
