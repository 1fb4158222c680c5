-- Every name through which a query can reach a function that may write.
-- Columns: via, schema, name; then the function's schema and name, why it is
-- suspect, whether it is built in or an extension's machine code, and its extension.
WITH member AS (
    SELECT d.objid, e.extname FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid
    WHERE d.classid = 'pg_proc'::regclass AND d.refclassid = 'pg_extension'::regclass AND d.deptype = 'e'
), suspect AS (
    SELECT p.oid, n.nspname, p.proname, p.oid < 16384 OR l.lanname = 'c' AS native,
           CASE WHEN p.provolatile = 'v' THEN 'is volatile' ELSE 'can run dynamic SQL' END AS why, m.extname
    FROM pg_proc p
    JOIN pg_namespace n ON n.oid = p.pronamespace
    JOIN pg_language l ON l.oid = p.prolang
    LEFT JOIN member m ON m.objid = p.oid
    WHERE CASE
        -- SQL can't call these. They keep an extension's aggregates' state, and are often not marked.
        WHEN m.extname IS NOT NULL AND l.lanname IN ('c', 'internal') AND 'internal'::regtype = ANY (p.proargtypes) THEN false
        WHEN p.provolatile = 'v' THEN true
        -- 16384 is the first oid that is not built in.
        WHEN p.oid < 16384 THEN p.proname LIKE E'%\\_to\\_xml%'
        WHEN l.lanname NOT IN ('internal', 'c', 'sql', 'plpgsql') THEN true
        -- For machine code prosrc is the symbol, so this finds aliases too.
        ELSE CASE WHEN p.prosrc = '' THEN pg_get_functiondef(p.oid) ELSE p.prosrc END
             ~* E'\\m(execute\\M|(query|cursor)_to_xml|ts_stat|ts(query)?_rewrite|crosstab|connectby|xpath_table|dblink)'
    END
), callable AS (
    SELECT oid AS entry, oid AS target FROM suspect
    UNION ALL
    SELECT a.aggfnoid, f::oid
    FROM pg_aggregate a, unnest(ARRAY[a.aggtransfn, a.aggfinalfn, a.aggcombinefn, a.aggserialfn,
        a.aggdeserialfn, a.aggmtransfn, a.aggminvtransfn, a.aggmfinalfn]) f
    WHERE a.aggfnoid::oid >= 16384
), typed AS (
    SELECT casttarget AS entry, castfunc AS target FROM pg_cast WHERE oid >= 16384
    UNION ALL
    SELECT c.contypid, d.refobjid
    FROM pg_constraint c
    JOIN pg_depend d ON d.classid = 'pg_constraint'::regclass AND d.objid = c.oid AND d.refclassid = 'pg_proc'::regclass
    WHERE c.contypid <> 0
), way (via, namespace, name, target) AS (
    SELECT via, p.pronamespace, p.proname, c.target
    FROM callable c JOIN pg_proc p ON p.oid = c.entry, unnest(ARRAY['call', 'attribute']) via
    WHERE 'internal'::regtype <> ALL (p.proargtypes) -- SQL can't call those
      AND (via = 'call' OR p.pronargs >= 1 AND p.pronargs - p.pronargdefaults <= 1)
    UNION ALL
    SELECT 'operator', oprnamespace, oprname, oprcode FROM pg_operator WHERE oid >= 16384
    UNION ALL
    -- A cast can also be written as t(x) or x.t.
    SELECT via, t.typnamespace, t.typname, typed.target
    FROM typed JOIN pg_type element ON element.oid = typed.entry
    JOIN pg_type t ON t.oid IN (element.oid, element.typarray), unnest(ARRAY['type', 'call', 'attribute']) via
    UNION ALL
    SELECT 'implicit', 0, '', castfunc FROM pg_cast WHERE oid >= 16384 AND castcontext <> 'e'
)
SELECT way.via, coalesce(n.nspname, ''), way.name, s.nspname, s.proname, s.why, s.native, coalesce(s.extname, '')
FROM way JOIN suspect s ON s.oid = way.target LEFT JOIN pg_namespace n ON n.oid = way.namespace
