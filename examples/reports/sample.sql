-- Made-up ledgers for two tenants: three entries a day, from the start of last year.
INSERT INTO ledger (tenant, day, description, amount)
SELECT tenant, day, description, hashtext(concat(tenant, day, description)) % 100000 / 100.0
FROM unnest(ARRAY['acme', 'globex']) tenant,
     generate_series(date_trunc('year', now()) - interval '1 year', now(), '1 day') day,
     unnest(ARRAY['Café', 'Rent, "main" office', 'Sales']) description;
