// Seeded random tables, and a random life for them: DML and DDL, as SQL for a source that Debezium reads.
import pg from 'pg'
import { Chance } from '../../dev/torture/chance.ts'
import type { TestDatabase } from './postgres.ts'

interface Kind {
  type: string
  values: string[]
  /** Types that a column may be changed to. */
  becomes?: string[]
  defaults?: string[]
}

/** Only types that reach Kafka whole under Debezium's default settings. */
const KINDS: Kind[] = [
  { type: 'smallint', values: ['0', '-7', '32767'], becomes: ['int', 'bigint', 'numeric(12,2)'] },
  {
    type: 'int',
    values: ['0', '5', '-2147483648'],
    becomes: ['bigint', 'text', 'numeric(12,2)'],
    defaults: ['floor(random() * 9 + 1)'],
  },
  { type: 'bigint', values: ['1', '9007199254740993'], becomes: ['text'] },
  { type: 'numeric(12,2)', values: ['0.10', '-1234567.89'], becomes: ['numeric(20,6)'] },
  { type: 'numeric(20,6)', values: ['0.000001', '12345678901234.5'], becomes: ['numeric(12,2)'] },
  { type: 'real', values: ['0.1', "'NaN'", '1e30'], becomes: ['float8'] },
  { type: 'float8', values: ['0.1', "'-Infinity'", '1.2345678901234567'], becomes: ['real'], defaults: ['random()'] },
  { type: 'boolean', values: ['true', 'false'] },
  { type: 'varchar(3)', values: ["'a'", "'ab '", "''"], becomes: ['varchar(20)', 'text'] },
  { type: 'varchar(20)', values: ["'abcdefgh'", "'007'", "'ab      '"], becomes: ['text'] },
  {
    type: 'text',
    values: [
      "'it''s'",
      "E'a\\tb\\\\N\\n🦊'",
      "''",
      "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n)",
    ],
    defaults: ['md5(random()::text)'],
  },
  {
    type: 'date',
    values: ["'2031-05-10'", "'0044-03-15 BC'", "'infinity'"],
    becomes: ['timestamp', 'timestamptz'],
    defaults: ['current_date'],
  },
  { type: 'timestamp(3)', values: ["'2031-05-10 06:07:08.123'"], becomes: ['timestamp', 'date'] },
  {
    type: 'timestamp',
    values: ["'2031-05-10 06:07:08.123456'", "'1969-12-31 23:59:59'"],
    becomes: ['timestamp(3)', 'timestamptz'],
  },
  { type: 'timestamptz', values: ["'2031-05-10 06:07:08.5+02'"], defaults: ['now()'] },
  { type: 'time', values: ["'00:00:01'", "'23:59:59.999999'"] },
  { type: 'uuid', values: ["'0f0e0d0c-0b0a-4908-8706-050403020100'"], defaults: ['gen_random_uuid()'] },
  { type: 'bytea', values: ["'\\x00ff5c'", "'\\x'"] },
  { type: 'json', values: [`'{"b": 1,  "a":[1.50]}'`, "'null'"] },
  { type: 'jsonb', values: [`'{"b": 1, "a": [1.50]}'`, "'[]'"] },
  { type: 'int[]', values: ["'{1,NULL,3}'", "'{}'"] },
  { type: 'text[]', values: [`'{"a,b","NULL",NULL}'`] },
  { type: 'inet', values: ["'10.0.0.1/8'"] },
]

interface Table {
  name: string
  hasKey: boolean
  /** Besides `id`, `tenant` and `parent`. */
  columns: { name: string; kind: Kind; isNotNull?: boolean }[]
  parent?: Table
  shifts: boolean
}

export class RandomDatabase {
  readonly schemas: string[]
  /** Every statement that the source has taken, to show with a failure. */
  readonly history: string[] = []
  readonly #chance: Chance
  readonly #db: TestDatabase
  readonly #tables: Table[] = []
  #names = 0

  /** Its tables go into two schemas, whose names start with `prefix`. */
  constructor(db: TestDatabase, prefix: string, seed: number) {
    this.#db = db
    this.#chance = new Chance(seed, 'database')
    this.schemas = [`${prefix}a`, `${prefix}b`]
  }

  /** Makes the tables, and their first rows. */
  async create() {
    const [home] = this.schemas
    await this.#run(`${this.schemas.map((schema) => `CREATE SCHEMA ${schema}`).join(';')};
      CREATE TABLE ${home}.tally (id int PRIMARY KEY, writes int); INSERT INTO ${home}.tally VALUES (1, 0);
      CREATE FUNCTION ${home}.count() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        UPDATE ${home}.tally SET writes = writes + 1; RETURN NULL; END $$`)
    for (let index = 0; index < 4; index++) await this.#createTable(`${this.schemas[index % 2]}.t${index >> 1}`)
    for (const table of this.#tables) for (let count = 0; count < 4; count++) await this.#try(this.#insert(table))
  }

  /**
   * Runs transactions, about `ddlShare` of them followed by a change to a table. Those that the source refuses leave no
   * trace. `caughtUp` waits until Debezium has read all that the source has committed.
   */
  async live(transactions: number, ddlShare: number, caughtUp: () => Promise<unknown>) {
    for (let count = 0; count < transactions; count++) {
      const statements = Array.from({ length: this.#upTo(3) + 1 }, () => this.#dml(this.#pick(this.#tables)))
      await this.#try(statements.join('; '))
      if (this.#happens(ddlShare)) await this.#ddl(this.#pick(this.#tables), caughtUp)
    }
  }

  #upTo(limit: number) {
    return this.#chance.between(0, limit - 1)
  }

  #happens(share: number) {
    return this.#upTo(1000) < share * 1000
  }

  #pick<Item>(items: readonly Item[]) {
    return this.#chance.pick(items)
  }

  #column() {
    return {
      name: this.#pick([`c${this.#names++}`, `"C ${this.#names++}"`]),
      kind: this.#pick(KINDS),
      isNotNull: false,
    }
  }

  #value({ kind, isNotNull }: Table['columns'][number]) {
    return !isNotNull && this.#happens(0.2) ? 'NULL' : this.#pick(kind.values)
  }

  async #run(sql: string) {
    await this.#db.query(sql)
    this.history.push(sql)
  }

  async #try(sql: string) {
    try {
      await this.#run(sql)
      return true
    } catch (error) {
      if (error instanceof pg.DatabaseError && /^2[23]/.test(error.code ?? '')) return false
      throw new Error(`${sql}: ${error}`, { cause: error })
    }
  }

  async #createTable(name: string) {
    const shape = this.#pick(['plain', 'plain', 'child', 'child', 'keyless', 'partitioned', 'deferrable'])
    const parent = shape === 'child' ? this.#tables.find(({ hasKey, shifts }) => hasKey && !shifts) : undefined
    const columns = Array.from({ length: this.#upTo(4) + 2 }, () => ({
      ...this.#column(),
      isNotNull: this.#happens(0.3),
    }))
    const action = this.#pick(['', 'ON DELETE CASCADE ON UPDATE CASCADE', 'ON DELETE SET NULL ON UPDATE CASCADE'])
    const parts = [
      `id int NOT NULL ${shape === 'keyless' ? '' : 'PRIMARY KEY'} ${shape === 'deferrable' ? 'DEFERRABLE' : ''}`,
      'tenant int NOT NULL DEFAULT 1',
      ...(parent ? [`parent int REFERENCES ${parent.name} ${action}`] : []),
      ...columns.map(({ name, kind, isNotNull }) => `${name} ${kind.type}${isNotNull ? ' NOT NULL' : ''}`),
    ]
    const sql = [
      `CREATE TABLE ${name} (${parts.join(', ')})${shape === 'partitioned' ? ' PARTITION BY RANGE (id)' : ''}`,
    ]
    if (shape === 'partitioned') {
      sql.push(`CREATE TABLE ${name}_low PARTITION OF ${name} FOR VALUES FROM (MINVALUE) TO (6)`)
      sql.push(`CREATE TABLE ${name}_high PARTITION OF ${name} DEFAULT`)
    } else if (shape === 'keyless' || shape === 'deferrable' || this.#happens(0.3)) {
      sql.push(`ALTER TABLE ${name} REPLICA IDENTITY FULL`)
    }
    if (this.#happens(0.4)) {
      sql.push(
        `CREATE TRIGGER count AFTER INSERT OR UPDATE OR DELETE ON ${name} FOR EACH ROW EXECUTE FUNCTION ${this.schemas[0]}.count()`,
      )
    }
    await this.#run(sql.join('; '))
    this.#tables.push({
      name,
      hasKey: shape !== 'keyless',
      columns,
      shifts: shape === 'deferrable',
      ...(parent && { parent }),
    })
  }

  #insert({ name, columns, parent }: Table) {
    const given = columns.filter(({ isNotNull }) => isNotNull || this.#happens(0.8))
    const names = ['id', 'tenant', ...(parent ? ['parent'] : []), ...given.map((column) => column.name)]
    const link = parent ? [`(SELECT id FROM ${parent.name} ORDER BY id OFFSET ${this.#upTo(3)} LIMIT 1)`] : []
    const values = [this.#upTo(12), this.#upTo(2), ...link, ...given.map((column) => this.#value(column))]
    return `INSERT INTO ${name} (${names.join(', ')}) VALUES (${values.join(', ')})`
  }

  #dml(table: Table) {
    const { name, columns, shifts } = table
    const some = `WHERE id % ${this.#upTo(4) + 2} = ${this.#upTo(2)}`
    const column = this.#pick(columns)
    const roll = this.#upTo(100)
    if (roll < 45) return this.#insert(table)
    if (roll < 72) return `UPDATE ${name} SET ${column.name} = ${this.#value(column)} ${some}`
    if (roll < 86 && shifts) return `UPDATE ${name} SET id = ${this.#pick(['id + 1', 'id - 1', '11 - id'])}`
    if (roll < 86) return `UPDATE ${name} SET id = ${this.#upTo(12)} WHERE id = ${this.#upTo(12)}`
    return roll < 98 ? `DELETE FROM ${name} WHERE id % 6 = ${this.#upTo(6)}` : `TRUNCATE ${name} CASCADE`
  }

  /**
   * Debezium tells of a change to a table only with the table's next row, and reads defaults and keys from the catalog
   * when it gets there. So each change is followed by a write to every partition, once Debezium has caught up.
   */
  async #ddl(table: Table, caughtUp: () => Promise<unknown>) {
    const { name, columns } = table
    const [column, fresh] = [this.#pick(columns), this.#column()]
    const literal = fresh.kind.values.find((value) => !value.startsWith('('))
    const wanted = this.#pick(column.kind.becomes ?? [''])
    const become = KINDS.find(({ type }) => type === wanted)
    const add = (rest: string, isNotNull = false) =>
      [`ADD ${fresh.name} ${fresh.kind.type} ${rest}`, () => columns.push({ ...fresh, isNotNull })] as const
    const choices = [
      add(''),
      add(`NOT NULL DEFAULT ${literal}`, true),
      add(`NOT NULL DEFAULT ${this.#pick(fresh.kind.defaults ?? [literal])}`, true),
      [`RENAME ${column.name} TO ${fresh.name}`, () => (column.name = fresh.name)],
      [`ALTER ${column.name} DROP NOT NULL`, () => (column.isNotNull = false)],
      ...(columns.length > 1
        ? [[`DROP ${column.name}`, () => columns.splice(columns.indexOf(column), 1)] as const]
        : []),
      ...(become
        ? [
            [
              `ALTER ${column.name} TYPE ${become.type} USING ${column.name}::${become.type}`,
              () => (column.kind = become),
            ] as const,
          ]
        : []),
    ] as const
    const [change, note] = this.#pick([...choices, ...choices.slice(-1)])
    await caughtUp()
    const touch = `UPDATE ${name} SET tenant = tenant WHERE id IN (SELECT min(id) FROM ${name} GROUP BY tableoid)`
    if (await this.#try(`ALTER TABLE ${name} ${change}`)) note()
    await this.#run(touch)
  }
}
