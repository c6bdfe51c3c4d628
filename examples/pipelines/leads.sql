create table leads (
  lead_id text primary key,
  email text not null,
  source text not null
);
