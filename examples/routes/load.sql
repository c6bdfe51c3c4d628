-- For psql, with a batch on its standard input. A batch can come twice, so an event that is there already is left alone.
\set ON_ERROR_STOP on
\set batch `cat`

create table if not exists payments (
  id text primary key,
  customer text not null,
  cents bigint not null
);

insert into payments
select * from json_populate_recordset(null::payments, :'batch')
on conflict (id) do nothing;
