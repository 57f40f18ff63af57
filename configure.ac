AC_PREREQ([2.69])
AC_INIT([Lockstep], [0.1.0], [], [lockstep])
AC_CONFIG_SRCDIR([daemons/supervisor/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([autoconfig.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_USE_SYSTEM_EXTENSIONS
AC_PROG_CC
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if __GNUC__ < 16 && __clang_major__ < 22
#error too old
#endif]])], [], [AC_MSG_ERROR([Lockstep is written in C23: set CC to GCC 16 or later])])
AM_PROG_AR
AC_PROG_RANLIB

# msgpack-c renamed its pkg-config file in version 6.
PKG_PROG_PKG_CONFIG
PKG_CHECK_EXISTS([msgpack-c], [msgpack=msgpack-c], [msgpack=msgpack])
PKG_CHECK_MODULES([DEPS], [glib-2.0 >= 2.68 json-c >= 0.14 libevent_core >= 2.1 libevent_extra
                           libevent_openssl openssl libpq >= 14 libcurl >= 7.76 libsystemd expat $msgpack])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [],
                  [AC_MSG_NOTICE([cmocka is missing, so "make check" will fail])])

dnl LOCKSTEP_BROKER(option, NAME, module): used if it is there, and required if it is asked for.
AC_DEFUN([LOCKSTEP_BROKER], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [build without $3])])
AS_IF([test -z "$with_$1"], [PKG_CHECK_EXISTS([$3], [with_$1=yes], [with_$1=no])])
AS_IF([test "$with_$1" != no], [PKG_CHECK_MODULES([$2], [$3])
                                AC_DEFINE([WITH_$2], [1], [Built with $3])],
      [AC_MSG_NOTICE([building without $1])])
AM_CONDITIONAL([$2], [test "$with_$1" != no])])
LOCKSTEP_BROKER([kafka], [KAFKA], [rdkafka >= 1.6])
LOCKSTEP_BROKER([amqp], [AMQP], [librabbitmq >= 0.11])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [MODE_FLAGS="$MODE_FLAGS -Werror"])
AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes], [MODE_FLAGS="$MODE_FLAGS -fsanitize=address,undefined \
-fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([MODE_FLAGS])

# Autoconf before 2.70 has no --runstatedir. The units need /run, so a system's prefix implies it.
AS_IF([test -z "$runstatedir"], [runstatedir='${localstatedir}/run'])
AS_CASE([$prefix:$runstatedir],
        [NONE:'${localstatedir}/run' | /usr:'${localstatedir}/run' | /usr/local:'${localstatedir}/run'],
        [runstatedir=/run])
AC_SUBST([runstatedir])

AC_ARG_WITH([systemdsystemunitdir],
            [AS_HELP_STRING([--with-systemdsystemunitdir=DIR], [@<:@PREFIX/lib/systemd/system@:>@])],
            [], [with_systemdsystemunitdir='${prefix}/lib/systemd/system'])
AC_SUBST([unitdir], [$with_systemdsystemunitdir])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
