-- One warning a row. Membership counts whether or not it is inherited, since SET ROLE reaches it.
WITH held AS (
    SELECT * FROM pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER')
), usable AS (
    SELECT p.oid::regproc::text AS name, p.proname, p.probin, p.prosecdef, p.oid >= 16384 AS added, l.lanname, l.lanpltrusted
    FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
    WHERE (p.oid >= 16384 OR p.proacl IS NOT NULL)
      AND EXISTS (SELECT FROM held WHERE has_function_privilege(held.oid, p.oid, 'EXECUTE'))
), finding (rank, risk, name) AS (
    SELECT 1, 'The login is or can become a superuser, who can read password hashes and server files and run programs', quote_ident(rolname)
    FROM held WHERE rolsuper AND (rolname = session_user OR NOT (SELECT rolsuper FROM pg_roles WHERE rolname = session_user))
    UNION ALL
    SELECT 2, 'The login can manage replication slots, which no rollback undoes', quote_ident(rolname)
    FROM held WHERE rolreplication
    UNION ALL
    SELECT 3, 'The login can reach the server''s files, programs or other sessions', rolname::text
    FROM held WHERE rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program', 'pg_signal_backend')
    UNION ALL
    SELECT 4, 'The login can call functions that use the server''s files', name
    FROM usable WHERE proname IN ('lo_import', 'lo_export', 'pg_read_file', 'pg_read_binary_file', 'pg_file_write')
    UNION ALL
    SELECT 5, 'The login can use dblink, whose connections are outside its transaction', name
    FROM usable WHERE probin LIKE '%dblink'
    UNION ALL
    SELECT 6, 'The login can use foreign servers, which its read-only transaction does not bind', quote_ident(srvname)
    FROM pg_foreign_server s WHERE EXISTS (
        SELECT FROM held WHERE has_server_privilege(held.oid, s.oid, 'USAGE') OR EXISTS (
            SELECT FROM pg_foreign_table t WHERE t.ftserver = s.oid AND has_any_column_privilege(held.oid, t.ftrelid, 'SELECT')))
    UNION ALL
    SELECT 7, 'The login can call functions in untrusted languages, which can act outside the database', name
    FROM usable WHERE NOT lanpltrusted AND lanname NOT IN ('internal', 'c')
    UNION ALL
    SELECT 8, 'The login can call SECURITY DEFINER functions, which run with their owner''s rights', name
    FROM usable WHERE prosecdef AND added
)
SELECT risk || ': ' || array_to_string((array_agg(DISTINCT name))[1:5], ', ')
       || CASE WHEN count(DISTINCT name) > 5 THEN ' and others.' ELSE '.' END
FROM finding
WHERE rank = 1 OR NOT EXISTS (SELECT FROM finding WHERE rank = 1) -- a superuser can do all the rest
GROUP BY rank, risk
ORDER BY rank
