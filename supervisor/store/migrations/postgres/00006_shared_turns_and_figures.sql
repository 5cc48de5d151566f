-- +goose Up
-- The same as SQLite's format 6, whose migration explains it.
ALTER TABLE sessions ADD COLUMN base BIGINT REFERENCES sessions ON DELETE SET NULL;
ALTER TABLE sessions ADD COLUMN shared INTEGER NOT NULL DEFAULT 0;
CREATE INDEX sessions_by_base ON sessions (base) WHERE base IS NOT NULL;

ALTER TABLE turns ADD COLUMN figures TEXT NOT NULL DEFAULT '';

DELETE FROM turn_vectors;
