CREATE TABLE customers (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    tier TEXT NOT NULL DEFAULT 'basic',
    suspended INTEGER NOT NULL DEFAULT 0,
    CONSTRAINT suspended_customers_stay_basic CHECK (tier = 'basic' OR NOT suspended)
);
CREATE TABLE notes (
    reference TEXT PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers,
    body TEXT NOT NULL
);
INSERT INTO customers (name, suspended) VALUES ('Corner Shop', 0), ('Miller''s Mill', 0), ('Old Forge', 1);
