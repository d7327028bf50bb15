-- Runs once, on an empty volume. The service and Temporal each get a role that cannot open the other's data.
\getenv service_password SERVICE_DB_PASSWORD
\getenv temporal_password TEMPORAL_DB_PASSWORD

CREATE ROLE olesa LOGIN PASSWORD :'service_password';
CREATE DATABASE olesa OWNER olesa;

CREATE ROLE temporal LOGIN PASSWORD :'temporal_password';
CREATE DATABASE temporal OWNER temporal;
CREATE DATABASE temporal_visibility OWNER temporal;

REVOKE ALL ON DATABASE olesa, temporal, temporal_visibility FROM PUBLIC;
