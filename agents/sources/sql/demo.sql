-- A made-up tea shop in March 2025. Its payments slow down after checkout 2.4.0 is deployed on the 28th.
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT, country TEXT);
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, category TEXT, price REAL);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers (id), placed_at DATETIME, status TEXT, total REAL
);
CREATE TABLE order_items (
    order_id INTEGER REFERENCES orders (id), product_id INTEGER REFERENCES products (id), quantity INTEGER,
    PRIMARY KEY (order_id, product_id)
);
CREATE TABLE payments (
    id INTEGER PRIMARY KEY, order_id INTEGER REFERENCES orders (id), attempted_at DATETIME, method TEXT, status TEXT,
    duration_ms INTEGER
);
CREATE TABLE deployments (id INTEGER PRIMARY KEY, service TEXT, version TEXT, deployed_at DATETIME, note TEXT);

INSERT INTO customers (name, city, country) VALUES
    ('Harbour Café', 'Lisbon', 'Portugal'), ('Blue Kettle', 'Leeds', 'United Kingdom'),
    ('Teestube Nord', 'Hamburg', 'Germany'), ('Maple Corner', 'Toronto', 'Canada'),
    ('Salon Vert', 'Lyon', 'France'), ('Morning Leaf', 'Bristol', 'United Kingdom'),
    ('Kanne & Co', 'München', 'Germany'), ('Cedar Room', 'Vancouver', 'Canada'),
    ('Casa do Chá', 'Porto', 'Portugal'), ('Little Steep', 'Glasgow', 'United Kingdom'),
    ('Quiet Hour', 'Osaka', 'Japan');

INSERT INTO products (name, category, price) VALUES
    ('Assam', 'black tea', 8.5), ('Earl Grey', 'black tea', 9), ('Sencha', 'green tea', 12),
    ('Matcha', 'green tea', 24), ('Rooibos', 'herbal tea', 7), ('Peppermint', 'herbal tea', 6.5),
    ('Teapot', 'teaware', 39), ('Strainer', 'teaware', 5);

INSERT INTO deployments (service, version, deployed_at, note) VALUES
    ('checkout', '2.3.1', '2025-03-04 10:00:00', 'Fix the rounding of discounts'),
    ('catalogue', '1.9.0', '2025-03-17 14:30:00', 'Add search by category'),
    ('checkout', '2.4.0', '2025-03-28 09:00:00', 'Cut the database pool from 20 connections to 2');

WITH RECURSIVE counted (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < 240)
INSERT INTO orders (id, customer_id, placed_at, status)
SELECT n, 1 + (n * n + n / 3) % 31 % 11, datetime('2025-03-01', '+' || (n * 185) || ' minutes'),
    CASE WHEN n > 213 AND n % 3 = 0 THEN 'failed' WHEN n % 29 = 0 THEN 'refunded' ELSE 'paid' END
FROM counted;

INSERT INTO order_items
SELECT orders.id, products.id, 1 + (orders.id + products.id) % 4 FROM orders, products
WHERE products.id = 1 + orders.id % 8 OR orders.id * 7 % (products.id + 4) = 1;

UPDATE orders SET total = (
    SELECT sum(quantity * price) FROM order_items JOIN products ON products.id = product_id WHERE order_id = orders.id
);

INSERT INTO payments (order_id, attempted_at, method, status, duration_ms)
SELECT id, placed_at, CASE WHEN id % 4 = 0 THEN 'transfer' ELSE 'card' END,
    CASE status WHEN 'failed' THEN 'timed out' ELSE 'succeeded' END,
    CASE WHEN status = 'failed' THEN 10000 WHEN placed_at > '2025-03-28 09' THEN 3500 + id * 379 % 3000
        ELSE 180 + id * 37 % 240 END
FROM orders;
