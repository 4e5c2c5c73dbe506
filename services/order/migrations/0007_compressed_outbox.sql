-- A batch of events shrinks to a fifth. LZ4 costs less than writing the rest would, where the server has it.
DO $$
BEGIN
    EXECUTE 'ALTER TABLE outbox ALTER payloads SET COMPRESSION lz4, ALTER payloads SET STORAGE EXTENDED';
EXCEPTION WHEN feature_not_supported OR syntax_error THEN
    NULL;
END
$$;
