EXTRA_DIST += etc/lockstep.conf etc/lockstep.service.in etc/sysusers.conf
CLEANFILES += $(unit_DATA) $(sysusers_DATA)

unit_DATA = etc/lockstep.service etc/lockstep@.service
dist_unit_DATA = etc/lockstep.socket
sysusersdir = $(prefix)/lib/sysusers.d
sysusers_DATA = etc/sysusers.d/lockstep.conf

# $(call MAKE_UNIT,TITLE,FOLDER,SUFFIX): what tells an instance from the plain service.
MAKE_UNIT = $(MKDIR_P) etc && sed -e 's|@title[@]|$1|' -e 's|@suffix[@]|$3|' \
	-e 's|@config[@]|$(pkgsysconfdir)$2/lockstep.conf|' \
	-e 's|@bindir[@]|$(bindir)|' -e 's|@sbindir[@]|$(sbindir)|' $< >$@

etc/lockstep.service: etc/lockstep.service.in Makefile
	$(AM_V_GEN)$(call MAKE_UNIT,,,)

etc/lockstep@.service: etc/lockstep.service.in Makefile
	$(AM_V_GEN)$(call MAKE_UNIT, (%i),/%i,-%i)

etc/sysusers.d/lockstep.conf: etc/sysusers.conf
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cat $< >$@

# A config that someone has edited is neither replaced nor removed.
pkgsysconfdir = $(sysconfdir)/lockstep
INSTALLED_CONFIG = "$(DESTDIR)$(pkgsysconfdir)/lockstep.conf"

install-config:
	$(MKDIR_P) "$(DESTDIR)$(pkgsysconfdir)/conf.d"
	test -e $(INSTALLED_CONFIG) || $(INSTALL_DATA) $(srcdir)/etc/lockstep.conf $(INSTALLED_CONFIG)

uninstall-config:
	if cmp -s $(srcdir)/etc/lockstep.conf $(INSTALLED_CONFIG); then rm -f $(INSTALLED_CONFIG); fi

.PHONY: install-config uninstall-config
