-- +goose Up
-- A fork reads its first turns, up to the one numbered shared, from the session that is its base.
ALTER TABLE sessions ADD COLUMN base INTEGER REFERENCES sessions ON DELETE SET NULL;
ALTER TABLE sessions ADD COLUMN shared INTEGER NOT NULL DEFAULT 0;
CREATE INDEX sessions_by_base ON sessions (base) WHERE base IS NOT NULL;

-- JSON: what statistics need of a turn. It is empty in a turn from an earlier format.
ALTER TABLE turns ADD COLUMN figures TEXT NOT NULL DEFAULT '';
-- With these columns in the index, statistics need not read the turns themselves.
DROP INDEX turns_by_session;
CREATE INDEX turns_by_session ON turns (session, live, n, team, figures);

-- A turn's vectors now start with one byte for the number of each side's. They are made again when recall needs them.
DELETE FROM turn_vectors;
