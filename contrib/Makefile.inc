completiondir = $(datadir)/bash-completion/completions
completion_DATA = contrib/completion/lockstepctl

EXAMPLES = $(patsubst $(srcdir)/%,%,$(wildcard $(addprefix $(srcdir)/contrib/,demo examples grafana prometheus)))

install-examples:
	$(MKDIR_P) "$(DESTDIR)$(docdir)"
	$(COPY_FROM_SOURCE) --exclude=.gitignore $(EXAMPLES) | \
		tar -C "$(DESTDIR)$(docdir)" -xf - --no-same-owner

uninstall-examples:
	rm -rf "$(DESTDIR)$(docdir)/contrib"

# Both packages are made from the tarball, by a make that knows nothing of this one.
APART = env -u MAKEFLAGS -u MAKELEVEL -u MFLAGS CC='$(CC)'
STAMP = sed -e 's|@version[@]|$(VERSION)|' \
	-e "s|@date[@]|$$(LC_ALL=C date -u -d $(RELEASE_DATE) $1)|"

deb: dist
	rm -rf debbuild && mkdir debbuild && tar -C debbuild -xf $(distdir).tar.gz
	cd debbuild/$(distdir) && cp -R contrib/debian . && \
		$(call STAMP,-R) debian/changelog.in >debian/changelog && \
		$(APART) dpkg-buildpackage --build=binary --no-sign
	mv debbuild/$(PACKAGE)_*.deb .

# rpm on another system than Fedora's kin lacks their macros.
RPM_MACROS = $(if $(shell rpm --eval '%{?_unitdir}'),,--nodeps --load $(abs_srcdir)/contrib/rpm/macros)

rpm: dist
	rm -rf rpmbuild && $(MKDIR_P) rpmbuild/SOURCES
	cp $(distdir).tar.gz $(srcdir)/etc/sysusers.conf rpmbuild/SOURCES
	$(call STAMP,'+%a %b %d %Y') $(srcdir)/contrib/rpm/lockstep.spec.in >rpmbuild/lockstep.spec
	$(APART) rpmbuild -bb $(RPM_MACROS) --define '_topdir $(abs_builddir)/rpmbuild' \
		$(RPMBUILD_FLAGS) rpmbuild/lockstep.spec
	mv rpmbuild/RPMS/*/$(PACKAGE)-$(VERSION)-*.rpm .

clean-local:
	rm -rf debbuild rpmbuild

.PHONY: install-examples uninstall-examples deb rpm
