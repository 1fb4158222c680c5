-- A store as schema version 1 wrote it. Every later version must open it, so never edit it.
PRAGMA user_version = 1;
CREATE TABLE jobs (
	job_id           TEXT PRIMARY KEY,
	owner            TEXT NOT NULL,
	caller           TEXT NOT NULL,
	project          TEXT NOT NULL,
	target           TEXT NOT NULL,
	tool             TEXT NOT NULL,
	class            TEXT NOT NULL,
	decision         TEXT NOT NULL,
	status           TEXT NOT NULL,
	snapshot         TEXT NOT NULL,
	image            TEXT NOT NULL,
	cached           INTEGER NOT NULL,
	created_at       INTEGER,
	started_at       INTEGER,
	finished_at      INTEGER,
	error_code       TEXT NOT NULL,
	error_message    TEXT NOT NULL,
	finish_order     INTEGER,
	cancel_requested INTEGER NOT NULL DEFAULT 0,
	nodes_omitted    INTEGER NOT NULL,
	nodes            TEXT NOT NULL
) STRICT;
CREATE INDEX jobs_by_age ON jobs (created_at);
CREATE INDEX jobs_by_finish ON jobs (finish_order);

CREATE TABLE log (
	job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
	seq    INTEGER NOT NULL,
	total  INTEGER NOT NULL,
	at     INTEGER NOT NULL,
	text   TEXT NOT NULL,
	PRIMARY KEY (job_id, seq)
) STRICT;

CREATE TABLE built (
	warehouse   TEXT NOT NULL,
	unique_id   TEXT NOT NULL,
	fingerprint TEXT NOT NULL,
	relation    TEXT NOT NULL,
	at          INTEGER,
	PRIMARY KEY (warehouse, unique_id)
) STRICT, WITHOUT ROWID;

INSERT INTO jobs VALUES ('full', 'owner-1', 'cli', '/srv/shop', 'dev', 'dbt_build', 'EXECUTION', 'allowed', 'failed',
	'sha256:aa', 'sha256:bb', 1, 1700000000000000001, 1700000001000000000, 1700000002000000000,
	'tests_failed', 'it''s "broken"', 1, 0, 0,
	'[{"unique_id":"test.shop.a","status":"fail","message":"Got 3 results","failures":3,"seconds":0.25},{"unique_id":"test.shop.b","status":"pass","failures":0}]');
INSERT INTO log VALUES ('full', 1, 69, 1700000001000000000, 'hello');
INSERT INTO built VALUES ('shop', 'model.shop.orders', 'f1', '"main"."orders"', 1700000002000000000);
