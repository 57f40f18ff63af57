nobase_dist_pkgdata_DATA = \
	sql/functions/access.sql \
	sql/functions/claims.sql \
	sql/functions/commands.sql \
	sql/functions/deferrals.sql \
	sql/functions/enqueue.sql \
	sql/functions/events.sql \
	sql/functions/findings.sql \
	sql/functions/inbox.sql \
	sql/functions/jobs.sql \
	sql/functions/lanes.sql \
	sql/functions/observations.sql \
	sql/functions/outcomes.sql \
	sql/functions/repairs.sql \
	sql/functions/results.sql \
	sql/functions/retention.sql \
	sql/functions/rounds.sql \
	sql/functions/signatures.sql \
	sql/functions/timeline.sql \
	sql/functions/transitions.sql \
	sql/functions/waits.sql \
	sql/migrations/001_jobs.sql \
	sql/migrations/002_outbox.sql \
	sql/migrations/003_inbox.sql \
	sql/migrations/004_deferrals.sql \
	sql/migrations/005_reconciler.sql \
	sql/migrations/006_timeline.sql \
	sql/prepare.sql
