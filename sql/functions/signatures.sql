-- Reads a handler's signature from the catalog, and writes the pieces of SQL that call it.
-- All quoting of users' names happens here. The long queries are in PL/pgSQL, which plans them once
-- for all handlers.

create or replace function lockstep.variable_name(p_name text, p_camel boolean)
returns text language plpgsql immutable
as $$
begin
    return (select case when not p_camel then p_name else (
        select string_agg(case when n = 1 then word else upper(left(word, 1)) || substr(word, 2) end,
                          '' order by n)
        from regexp_split_to_table(regexp_replace(p_name, '^(p_|_+)(?=.)', ''), '_+')
            with ordinality as words (word, n)) end);
end
$$;

-- How values of a type travel. A domain counts as its base type.
create or replace function lockstep.type_kind(p_type oid)
returns text language plpgsql stable
as $$
declare
    v_type pg_type;
begin
    select * into v_type from pg_type where oid = p_type;
    if v_type.typtype = 'd' then
        return lockstep.type_kind(v_type.typbasetype);
    end if;
    return case
        when p_type in ('lockstep.job'::regtype, 'lockstep.event'::regtype,
                        'lockstep.command'::regtype) then 'context'
        when p_type = 'lockstep.outcome'::regtype then 'outcome'
        when p_type = 'void'::regtype then 'void'
        when p_type in ('json'::regtype, 'jsonb'::regtype) then 'json'
        when p_type in ('real'::regtype, 'double precision'::regtype) then 'double'
        when p_type = 'smallint'::regtype then 'smallint'
        when p_type = 'integer'::regtype then 'integer'
        when p_type = 'bigint'::regtype then 'bigint'
        when p_type = 'timestamptz'::regtype then 'instant'
        when p_type = 'bytea'::regtype then 'bytes'
        when p_type = 'xml'::regtype then 'xml'
        when v_type.typtype = 'p' then 'pseudo'
        when v_type.typtype = 'c' then 'composite'
        when v_type.typcategory = 'A' then 'array'
        else 'text' end;
end
$$;

create or replace function lockstep.function_arguments(p_function pg_proc)
returns table (n bigint, name text, type oid, is_input boolean, is_output boolean)
language sql stable
as $$
    select n, nullif(name, ''), type, coalesce(mode, 'i') in ('i', 'b'), mode in ('o', 'b')
    from unnest(coalesce(p_function.proallargtypes, p_function.proargtypes::oid[]),
                p_function.proargnames, p_function.proargmodes)
        with ordinality as arguments (type, name, mode, n)
$$;

-- What becomes a variable, and where the row r of "select from f() as r" has it: the OUT
-- arguments, or else the fields of the composite that the function returns.
create or replace function lockstep.function_results(p_function pg_proc)
returns table (n bigint, name text, type oid, source text) language sql stable
as $$
    select n, name, type, case when typtype = 'c'
        then 'case when not r.* is null then to_jsonb(r.*) end' -- a lone composite is the row
        else 'r.' || quote_ident(name) end
    from lockstep.function_arguments(p_function), pg_type
    where is_output and pg_type.oid = p_function.prorettype
        and lockstep.type_kind(pg_type.oid) <> 'outcome'
    union all
    select attnum, attname::text, atttypid, 'r.' || quote_ident(attname)
    from pg_type join pg_attribute on attrelid = typrelid
    where pg_type.oid = p_function.prorettype and attnum > 0 and not attisdropped
        and not exists (select from lockstep.function_arguments(p_function) where is_output)
$$;

create or replace function lockstep.function_problem(
    p_function pg_proc, p_camel boolean, p_use text)
returns text language plpgsql stable
as $$
begin
    return (select case
        when p_function.prokind = 'p'
            then 'is a procedure, which could commit halfway; make it a function'
        when p_function.prokind <> 'f' then 'is an aggregate or a window function'
        when p_function.proretset
            then 'returns a set, and a job has one result; use OUT arguments'
        when p_function.proisstrict
            then 'is STRICT, so a null variable would complete the job without running it'
        when exists (select from lockstep.function_arguments(p_function)
                     where lockstep.type_kind(type) = 'context'
                         and type <> ('lockstep.' || replace(p_use, 'apply', 'job'))::regtype)
            then format('asks for the wrong context: here it is lockstep.%s',
                        replace(p_use, 'apply', 'job'))
        when p_use <> 'apply' and 'lockstep.outcome'::regtype = any (p_function.proargtypes)
            then 'takes a lockstep.outcome, which only a function named by apply is given'
        when p_function.provariadic <> 0 then 'is VARIADIC; take an array instead'
        when not has_schema_privilege(p_function.pronamespace, 'usage')
            then format('is in a schema on which role %I lacks USAGE: grant it', current_user)
        when not has_function_privilege(p_function.oid, 'execute')
            then format('may not be run by role %I: grant EXECUTE on it', current_user)
        when exists (select from lockstep.function_arguments(p_function)
                     where lockstep.type_kind(type) = 'pseudo')
            then 'has an argument of a polymorphic type or a pseudo-type'
        when exists (select from lockstep.function_arguments(p_function)
                     where name is null and lockstep.type_kind(type) not in ('context', 'outcome'))
            then 'has an argument without a name, and the name says which variable it is'
        when p_use <> 'event'
                and lockstep.type_kind(p_function.prorettype) not in ('void', 'json', 'outcome')
                and not exists (select from lockstep.function_results(p_function))
            then format('returns %s, which has no name to be a variable under; '
                        'use an OUT argument', p_function.prorettype::regtype)
        when exists (select from lockstep.function_results(p_function)
                     where lockstep.type_kind(type) = 'outcome')
            then 'returns lockstep.outcome beside other results; put them into its variables'
        else (select format('has two results for the variable %s', variable)
              from lockstep.function_results(p_function),
                   lockstep.variable_name(name, p_camel) as variable
              group by variable having count(*) > 1 limit 1) end);
end
$$;

-- 7.0 is 7 wherever an array or a composite has an integer, as it is for a single one.
create or replace function lockstep.fit_integers(p_value jsonb, p_type oid)
returns jsonb language plpgsql stable
as $$
declare
    v_zeros constant text := '[.]0+(?=[],}]|$)';
    v_type pg_type;
begin
    if p_value is null or p_value::text !~ v_zeros then
        return p_value;
    end if;
    select * into v_type from pg_type where oid = p_type;
    if v_type.typtype = 'd' then
        return lockstep.fit_integers(p_value, v_type.typbasetype);
    elsif v_type.typcategory = 'A' then
        return lockstep.fit_integers(p_value, v_type.typelem);
    elsif p_type = any ('{smallint, integer, bigint}'::regtype[]) then
        return regexp_replace(p_value::text, v_zeros, '', 'g');
    elsif v_type.typtype = 'c' and jsonb_typeof(p_value) = 'array' then
        return (select jsonb_agg(lockstep.fit_integers(item, p_type) order by n)
                from jsonb_array_elements(p_value) with ordinality as items (item, n));
    elsif v_type.typtype = 'c' and jsonb_typeof(p_value) = 'object' then
        return (select jsonb_object_agg(key, lockstep.fit_integers(value, atttypid))
                from jsonb_each(p_value) left join pg_attribute
                    on attrelid = v_type.typrelid and attname = key::name);
    end if;
    return p_value;
end
$$;

-- For each input: its variable, and the SQL that goes before and after its parameter.
create or replace function lockstep.describe_inputs(p_function pg_proc, p_camel boolean)
returns jsonb language plpgsql stable
as $$
begin
    return (select coalesce(jsonb_agg(jsonb_build_object(
        'name', quote_ident(name),
        'variable', lockstep.variable_name(name, p_camel),
        'kind', kind,
        'optional', place > p_function.pronargs - p_function.pronargdefaults,
        'before', case
            when kind = 'bytes' then 'decode('
            when kind in ('array', 'composite')
                then '(select x from jsonb_to_record(jsonb_build_object(''x'', lockstep.fit_integers('
            else '' end,
        'after', case
            when kind = 'bytes' then format('::text, ''base64'')::%s', type_name)
            when kind in ('array', 'composite')
                then format('::jsonb, %s))) as t (x %s))', type, type_name)
            else '::' || type_name end) order by place), '[]')
    -- The catalog's own name: a cast to "character" would cut the value to one letter.
    from (select name, lockstep.type_kind(type) as kind, row_number() over (order by n) as place,
                 format('%s.%I', typnamespace::regnamespace, typname) as type_name, type
          from lockstep.function_arguments(p_function) join pg_type on pg_type.oid = type
          where is_input) as inputs);
end
$$;

-- The select list "types, outcome, variables, error_code, error_message" over the row r. For
-- "apply" there is also the row "given": the result that r is laid over.
create or replace function lockstep.describe_result(
    p_function pg_proc, p_camel boolean, p_use text)
returns text language plpgsql stable
as $$
begin
    return (with results as (
        select lockstep.variable_name(name, p_camel) as variable, lockstep.type_kind(type) as kind,
               source, n
        from lockstep.function_results(p_function)
    ), objects as (
        -- A function takes at most 100 arguments.
        select format('jsonb_build_object(%s)', string_agg(format('%L, %s', variable, case kind
                   when 'bytes' then format('replace(encode(%s, ''base64''), chr(10), '''')', source)
                   -- In UTC, because a zone's old offsets have seconds, which RFC 3339 lacks.
                   when 'instant' then format(
                       '(to_jsonb(%s at time zone ''UTC'') #>> ''{}'') || ''Z''', source)
                   else source end), ', ' order by n)) as object
        from results group by n / 50 order by n / 50
    )
    select case
        when lockstep.type_kind(p_function.prorettype) = 'void' and p_use = 'apply'
            then 'null, given.kind, given.variables, given.error_code, given.message'
        when lockstep.type_kind(p_function.prorettype) = 'void'
                or p_use = 'event' and lockstep.type_kind(p_function.prorettype) <> 'outcome'
            then $list$null, 'complete', null::jsonb, null, null$list$
        when lockstep.type_kind(p_function.prorettype) = 'outcome' then format($list$null,
            case when (r.kind = 'complete' or %s)
                      and coalesce(jsonb_typeof(r.variables), 'null') in ('object', 'null')
                 then r.kind
                 else lockstep.raise_outcome(r.kind, r.variables, r.error_code, r.message, r.delay)
            end,
            nullif(r.variables, 'null'), r.error_code, r.message$list$, case p_use
                when 'job' then $if$r.kind = 'bpmn_error' and r.error_code <> ''
                    or r.kind = 'defer' and r.delay between '1ms' and '366d' and $11 is null$if$
                when 'apply' then $if$r.kind = 'bpmn_error' and r.error_code <> ''$if$
                when 'event' then $if$r.kind = 'ignore'$if$
                else 'false' end)
        when not exists (select from results) then format($list$null,
            case when coalesce(jsonb_typeof(r::jsonb), 'null') in ('object', 'null')
                 then %s
                 else lockstep.raise_outcome('complete', r::jsonb, null, null, null) end,
            %scoalesce(nullif(r::jsonb, 'null'), %s), %s$list$, base.kind, base.variables,
            case p_use when 'apply' then $v$'{}'$v$ else 'null' end, base.error)
        else format($list$%4$L, %1$s, %2$s%5$s, %3$s$list$, base.kind, base.variables, base.error,
            (select jsonb_object_agg(variable, kind) from results
             where kind in ('smallint', 'bigint', 'double', 'instant', 'bytes', 'xml', 'json')),
            (select string_agg(object, ' || ') from objects)) end
    from (values (true, 'given.kind', $v$coalesce(given.variables, '{}') || $v$,
                  'given.error_code, given.message'),
                 (false, $v$'complete'$v$, '', 'null, null')) as base (applies, kind, variables, error)
    where base.applies = (p_use = 'apply'));
end
$$;

-- The functions that a name in the config stands for. Raises if it is not a name.
create or replace function lockstep.find_functions(p_name text)
returns setof pg_proc language sql stable
as $$
    select pg_proc.*
    from parse_ident(p_name) as parts, pg_proc join pg_namespace on pg_namespace.oid = pronamespace
    where proname = parts[cardinality(parts)]::name and case cardinality(parts)
        when 1 then pg_function_is_visible(pg_proc.oid) and nspname <> 'pg_catalog'
        when 2 then nspname = parts[1]::name end
$$;

-- Either {"problem"}, or all that the executor needs to build the call.
create or replace function lockstep.describe_function(p_name text, p_camel boolean, p_use text)
returns jsonb language plpgsql stable
set jit = off set plan_cache_mode = force_generic_plan
as $$
declare
    v_functions pg_proc[];
    v_function pg_proc;
    v_problem text;
    v_name text;
begin
    v_functions := array(select f from lockstep.find_functions(p_name) as f);
    v_function := v_functions[1];
    v_problem := case cardinality(v_functions)
        when 0 then 'does not exist'
        when 1 then lockstep.function_problem(v_function, p_camel, p_use)
        else 'is overloaded, so it is unclear which to call; give each its own name' end;
    if v_problem is not null then
        return jsonb_build_object('problem', format('function %s %s', p_name, v_problem));
    end if;
    v_name := format('%s.%I', v_function.pronamespace::regnamespace, v_function.proname);
    return jsonb_build_object(
        'name', v_name,
        'may_defer', p_use = 'job' and v_function.prorettype = 'lockstep.outcome'::regtype,
        'inputs', lockstep.describe_inputs(v_function, p_camel),
        'result', lockstep.describe_result(v_function, p_camel, p_use),
        -- New arguments make a new function, which the old call might still fit without an error.
        'unchanged', format('%L::regproc::oid = %s::oid', v_name, v_function.oid));
exception when invalid_parameter_value then
    return jsonb_build_object('problem',
        format('%s is not a function''s name; write SCHEMA.FUNCTION, without arguments', p_name));
end
$$;

-- A digest of all that describe_function reads, cheap enough to ask for every few seconds.
create or replace function lockstep.function_digest(p_name text)
returns text language plpgsql stable
set jit = off
as $$
begin
    return (select coalesce(string_agg(concat_ws(':', f.oid, f.proisstrict, f.proargnames,
                f.pronargdefaults, hashtext(concat(f.prosrc, f.prosqlbody)),
                oidvectortypes(f.proargtypes), has_function_privilege(f.oid, 'execute'),
                has_schema_privilege(f.pronamespace, 'usage'),
                (select string_agg(attname || atttypid::text, ',' order by attnum)
                 from pg_type join pg_attribute on attrelid = typrelid
                 where pg_type.oid = f.prorettype and attnum > 0)), ';'), '')
            from lockstep.find_functions(p_name) as f);
exception when invalid_parameter_value then
    return '';
end
$$;

-- Arguments that the body compares with a column of the same name. SQL reads both sides as the
-- column, so the condition holds for every row; PL/pgSQL refuses it when it first runs.
create or replace function lockstep.shadowed_arguments(p_name text)
returns setof text language plpgsql stable
set jit = off set plan_cache_mode = force_generic_plan
as $$
begin
    return query select distinct a.name
    from lockstep.find_functions(p_name) as f,
        lateral (select regexp_replace(coalesce(pg_get_function_sqlbody(f.oid), f.prosrc),
                     $re$--[^\n]*|/\*(?:[^*]|\*(?!/))*\*/|'[^']*'|"$re$, '', 'g')) as body (text),
        lockstep.function_arguments(f) as a,
        regexp_replace(a.name, '\W', '\\\&', 'g') as word,
        regexp_matches(body.text, format(
            '(\w+\.)?\m%1$s\s*(?:[<>!]?=|<>|[<>]|=\s*any\s*\(|\sin\s*\(|'
            '\sis\s+(?:not\s+)?distinct\s+from\s)\s*(\w+\.)?%1$s\M(?![.(])', word), 'gi') as sides
    where a.is_input
        and body.text !~* '#variable_conflict\s+use_variable'
        and (sides[1] is null or sides[2] is null or sides[1] = sides[2])
        and not coalesce(f.proname || '.' in (lower(sides[1]), lower(sides[2])), false)
        and exists (select from pg_attribute join pg_class on pg_class.oid = attrelid
                    where attname = a.name and strpos(lower(body.text), lower(relname)) > 0);
end
$$;
