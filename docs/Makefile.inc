dist_doc_DATA = README.md CHANGELOG.md

manualdir = $(docdir)/docs
dist_manual_DATA = $(wildcard $(addprefix $(srcdir)/docs/*.,md png svg yaml html))

# Each manual page is one of those pages in another form.
man_MANS = man/lockstep.conf.5 man/lockstep-sql.7 man/lockstepctl.8 man/lockstepd.8
man/lockstep.conf.5: docs/configuration.md
man/lockstep-sql.7: docs/sql.md
man/lockstepctl.8: docs/lockstepctl.md
man/lockstepd.8: docs/operation.md

$(man_MANS): docs/man.awk Makefile
	$(AM_V_GEN)$(MKDIR_P) man && $(AWK) -f $(srcdir)/docs/man.awk -v version=$(VERSION) \
		-v date=$(RELEASE_DATE) -v folder=$(manualdir) $(filter %.md,$^) >$@

RELEASE_DATE = $(shell date -u -r $(srcdir)/CHANGELOG.md +%F)

EXTRA_DIST += docs/man.awk
CLEANFILES += $(man_MANS)
