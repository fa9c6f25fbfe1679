// A shop's database, as SQL for a real source. Every value follows from the order's number, so each run gives the same rows.

export const shopTables = ['customers', 'orders', 'order_lines']

export const shopSchema = `
  CREATE TABLE customers (
    id uuid PRIMARY KEY, email text NOT NULL, name text NOT NULL, company text, phone varchar(32), street text NOT NULL,
    city text NOT NULL, postcode varchar(12) NOT NULL, country char(2) NOT NULL, born date, is_active boolean NOT NULL,
    tier smallint NOT NULL, credit numeric(12, 2) NOT NULL, score double precision, preferences jsonb NOT NULL,
    notes text, last_order integer NOT NULL, created_at timestamptz NOT NULL, updated_at timestamptz NOT NULL
  );
  CREATE TABLE orders (
    id uuid PRIMARY KEY, number bigint NOT NULL, customer_id uuid NOT NULL, status text NOT NULL,
    currency char(3) NOT NULL, total numeric(12, 2) NOT NULL, tax numeric(12, 2) NOT NULL, is_gift boolean NOT NULL,
    message text, shipping jsonb NOT NULL, user_agent text NOT NULL, due date NOT NULL, placed_at timestamptz NOT NULL,
    shipped_at timestamp
  );
  CREATE TABLE order_lines (
    order_id uuid, line smallint, sku text NOT NULL, title text NOT NULL, quantity integer NOT NULL,
    price numeric(10, 2) NOT NULL, attributes jsonb, PRIMARY KEY (order_id, line)
  )`

/** The last transactions only insert an order and touch its customer. So many reach every partition. */
const lastOrders = 64
/** An order is shipped so many transactions later, and every fourth is deleted after twice as many. */
const lag = 20

export interface Shop {
  /** Commits one transaction for each order. */
  sql: string
  transactions: number
  changes: number
  deletes: number
  /** A query that gives a row once the last transactions can be read. */
  completion: string
}

/** At scale 1: 40,000 orders of three lines each, from 10,000 customers. */
export function shop(scale: number): Shop {
  const orders = Math.max(4 * lastOrders, Math.ceil(40_000 * scale))
  const [customers, busy] = [Math.floor(orders / 4), orders - lastOrders]
  const deletes = 4 * Math.floor((busy - 2 * lag) / 4)
  const orderId = (n: string): string => `md5('order' || (${n}))::uuid`
  const customerId = `md5('customer' || n % ${customers})::uuid`
  const sql = String.raw`DO $$
    DECLARE
      names text[] := ARRAY['Zoë Müller', 'Seán O''Brien', '山田 太郎', 'Анна Иванова', 'José "Pepe" Núñez', 'Ann Lee'];
      cities text[] := ARRAY['São Paulo', 'Kraków', '東京', 'Leeds', 'Αθήνα'];
      remarks text[] := ARRAY[E'Ring twice.\nThe bell says "Büro".', E'Saved at C:\\orders\\new\tby hand', 'Merci ! 🎁', NULL];
      at timestamptz;
    BEGIN
      SET synchronous_commit = off;
      FOR n IN 1..${orders} LOOP
        at := timestamptz '2026-01-01 00:00Z' + n * interval '1.234567 s';
        INSERT INTO customers VALUES (
          ${customerId}, 'customer' || n || '@example.com', names[n % 6 + 1], nullif('Firm № ' || n % 3, 'Firm № 0'),
          '+44 20 7946 ' || n % 10000, n % 200 || ' Hauptstraße', cities[n % 5 + 1], upper(left(md5(n::text), 6)), 'DE',
          date '1950-01-01' + n % 18000, n % 9 > 0, n % 4, n % 5000 * 1.01, n / 7.0,
          jsonb_build_object('language', 'de', 'tags', jsonb_build_array('größe', n % 50), 'mail', n % 2 = 0),
          remarks[n % 4 + 1], n, at, at
        ) ON CONFLICT (id) DO UPDATE SET credit = excluded.credit, last_order = n, updated_at = at;
        INSERT INTO orders VALUES (
          ${orderId('n')}, n, ${customerId}, 'placed', 'EUR', n % 900 * 1.19, n % 900 * 0.19, n % 7 = 0,
          remarks[n % 5 + 1], jsonb_build_object('to', names[n % 6 + 1], 'city', cities[n % 5 + 1], 'note', remarks[n % 3 + 1]),
          'Mozilla/5.0 (X11; Linux x86_64; rv:' || 100 + n % 40 || '.0) Gecko/20100101', date '2026-02-01' + n % 90, at, NULL
        );
        INSERT INTO order_lines SELECT
          ${orderId('n')}, line, 'SKU-' || n * line % 9973, 'Écran 27" ' || left(md5((n * line)::text), 12), line + n % 3,
          n * line % 400 + 0.99, CASE WHEN line < 3 THEN jsonb_build_object('colour', 'grün', 'weight', n % 70 / 4.0) END
        FROM generate_series(1, 3) line;
        IF n > ${lag} AND n <= ${busy} THEN
          UPDATE orders SET status = 'shipped', shipped_at = at AT TIME ZONE 'UTC' WHERE id = ${orderId(`n - ${lag}`)};
        END IF;
        IF n > ${2 * lag} AND n <= ${busy} AND n % 4 = 0 THEN
          DELETE FROM order_lines WHERE order_id = ${orderId(`n - ${2 * lag}`)};
          DELETE FROM orders WHERE id = ${orderId(`n - ${2 * lag}`)};
        END IF;
        COMMIT;
      END LOOP;
    END $$`
  const completion = `SELECT FROM generate_series(${busy + 1}, ${orders}) n HAVING bool_and(
    EXISTS (SELECT FROM orders WHERE id = ${orderId('n')})
    AND EXISTS (SELECT FROM customers WHERE id = ${customerId} AND last_order = n)
    AND (SELECT count(*) FROM order_lines WHERE order_id = ${orderId('n')}) = 3)`
  return { sql, transactions: orders, changes: 5 * orders + (busy - lag) + deletes, deletes, completion }
}
