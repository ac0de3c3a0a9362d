-- The tables of shop.py, which all have one shape.
CREATE TABLE shop_product (id bigint PRIMARY KEY, name text NOT NULL, version integer NOT NULL);
INSERT INTO shop_product SELECT id, 'Number ' || id, 0 FROM generate_series(1, 10000) AS id;

CREATE TABLE shop_customer (LIKE shop_product INCLUDING ALL);
CREATE TABLE shop_order (LIKE shop_product INCLUDING ALL);
CREATE TABLE shop_invoice (LIKE shop_product INCLUDING ALL);
INSERT INTO shop_customer TABLE shop_product;
INSERT INTO shop_order TABLE shop_product;
INSERT INTO shop_invoice TABLE shop_product;
