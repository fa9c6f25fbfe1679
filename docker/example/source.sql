CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL);
CREATE TABLE orders (id int PRIMARY KEY, customer_id int NOT NULL REFERENCES customers, total numeric(12, 2) NOT NULL);

INSERT INTO customers VALUES (1, 'First customer'), (2, 'Second customer');
INSERT INTO orders VALUES (1, 1, 19.90), (2, 2, 250.00);
