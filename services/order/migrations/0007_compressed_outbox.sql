-- A batch of events is repetitive, and LZ4 is quick, where the server has it. It saves a few percent of an order's log.
DO $$
BEGIN
    EXECUTE 'ALTER TABLE outbox ALTER payloads SET COMPRESSION lz4, ALTER payloads SET STORAGE EXTENDED';
EXCEPTION WHEN feature_not_supported OR syntax_error THEN
    NULL;
END
$$;
