import { join } from 'node:path'
import t from 'tap'
import { bankSchema, bankStream } from '../../../dev/bench/streams/bank.ts'
import { uniqueName } from '../../support/kafka.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { startProxy } from '../../support/proxy.ts'
import { until } from '../../support/wait.ts'
import { startWorker } from '../../support/worker.ts'
import { openConsole } from './console-page.ts'
import { shortNotes } from './notes.ts'

const MARKUP = '<img src=x>'
const PASSWORD = 'open-sesame'
const name = uniqueName(`a/b #?% ${MARKUP}`)
const path = `/connectors/${encodeURIComponent(name)}`
const worker = await startWorker(t, { properties: { 'plugin.path': join(import.meta.dirname, 'plugins') } })
const notes = await shortNotes(t)
const proxy = await startProxy(t, notes.db)
const url = notes.db.urlVia(proxy.port).replace('@', `:${PASSWORD}@`)
const ui = await openConsole(t, worker.url)
const { page, dialog, button, link, field, region, figure, beside, reason, untilHealth, looksRight } = ui

const status = page.getByRole('status', { name: 'Check' })
const untilChecked = () => status.getByText('the target answers').waitFor()
const storedConfig = () => worker.call('GET', `${path}/config`)
const received: Promise<string>[] = []
page.on('requestfinished', (request) =>
  received.push(
    request
      .response()
      .then((response) => response!.text())
      .catch(() => ''),
  ),
)

async function addKey(key: string, value: string) {
  await field('Another key').fill(key)
  await button('Add').click()
  await ui.paste(key, value)
}

t.test('an empty cluster shows its worker, under a strict policy', async (t) => {
  const response = await page.goto(`${worker.url}/console/`)
  t.match(response.headers()['content-security-policy'], /^default-src 'none'; script-src 'self';/)
  await page.getByText('No connectors yet').waitFor()
  t.match(await region('Workers').getByRole('row', { name: 'Leader' }).innerText(), `:${worker.port}`)
  await looksRight(t, 'empty')
  await page.keyboard.press('Tab')
  await page.keyboard.press('Enter')
  await page.getByRole('heading', { name: 'New connector' }).waitFor()
})

t.test('the form names what will not work beside its field, before anything is made', async (t) => {
  await notes.send([1, 'one'], [2, MARKUP], [3, 'outdated'], [3, 'newer'])
  const { 'connector.class': sink, ...config } = { ...notes.config, 'connection.url': url }
  await page.getByRole('combobox', { name: 'Sink' }).selectOption(sink)
  await status.getByText('Still to fill in').waitFor()
  await field('Show every setting').check()
  for (const [key, value] of Object.entries({ name, ...config })) await field(key).fill(value)
  await field('Show every setting').uncheck()
  await untilChecked()

  await field('errors.tolerance').fill('some')
  t.match(await beside('errors.tolerance', 'must be one of'), 'none, all')
  await button('Create').click()
  await page.locator('[name="errors.tolerance"][aria-invalid=true]:focus').waitFor()
  await field('errors.tolerance').fill('all')

  await proxy.refuse()
  await field('topics').fill(`${notes.topic}s`)
  await field('value.converter').fill('')
  await addKey('insert.mod', 'upsert')
  t.match(await beside('connection.url', 'ECONNREFUSED'), `${proxy.port}`)
  t.match(await beside('topics', 'no topic'), `Did you mean "${notes.topic}"?`)
  t.match(await beside('insert.mod', 'Unknown key'), 'Did you mean "insert.mode"?')
  t.match(
    await beside('value.converter.schemas.enable', 'no effect'),
    /unless "value.converter" is set.*worker's converter/s,
  )
  await looksRight(t, 'form-problems')
  await button('Create').click()
  t.match(await dialog.innerText(), /will not work.*insert\.mod.*no topic.*ECONNREFUSED/s)
  await page.keyboard.press('Escape')
  t.same(await worker.call('GET', '/connectors'), [])

  await proxy.restore()
  await button('Remove insert.mod').click()
  await field('topics').fill(config.topics)
  await status.getByText(/No record of the preview could be written: .*schema/).waitFor()
  await field('value.converter').fill(config['value.converter'])
  await untilChecked()
  t.equal(await page.locator('.finding.down, .finding.warning').count(), 0)
})

t.test('it previews a real record as its row, and makes the connector', async (t) => {
  const row = page.getByRole('figure', { name: /^Row of .*notes/ }).last()
  await row.waitFor()
  t.strictSame(await row.locator('dt, dd').allInnerTexts(), ['id', '3', 'text', 'newer'])
  await looksRight(t, 'form')
  await field("A record's value").fill('{"id":9007199254740993}')
  await button('Preview this value').click()
  t.match(await figure('After the transforms').innerText(), /"topic": "notes".*"id": 9007199254740993/s)

  await button('Create').click()
  await region('Tasks').waitFor()
  t.same(await storedConfig(), { ...notes.config, name, 'connection.url': url })
  await worker.untilApplied(name, async () => (await notes.rows()) === '1 one, 3 newer')
})

t.test('rejected rows show on the overview, which leads to them and their replay', async (t) => {
  await link('All connectors').click()
  await region('Health')
    .getByText(/2 records could not be written.*too long/)
    .waitFor()
  await looksRight(t, 'overview')
  await region('Health').getByRole('link').click()
  await link('Go to dead letters').click()
  await button('0-0').click()
  t.match(await figure('Row').innerText(), new RegExp(`id\\s+2\\s+text\\s+${MARKUP}`))
  t.match(await dialog.innerText(), 'too long')
  t.equal(await page.locator('main img').count(), 0, 'names and values stay text')
  await page.keyboard.press('Escape')
  await page.locator('button:focus', { hasText: '0-0' }).waitFor()

  await field('Select 0-0').check()
  await button('Replay selected').click()
  t.match(await page.getByRole('status', { name: 'Outcome' }).innerText(), /Replayed 0 of 1.*too long/s)

  await notes.db.query('ALTER TABLE notes ALTER text TYPE text')
  await button('Replay all').click()
  await page.getByText('Replayed 1 of 2').waitFor()
  await page.getByRole('row', { name: /0-0 .* Replayed/ }).waitFor()
  t.equal(await notes.rows(), `1 one, 2 ${MARKUP}, 3 newer`)

  await button('Force 1…').click()
  t.match(await dialog.innerText(), 'newer values will be overwritten')
  await ui.confirm('Force')
  t.equal(await notes.rows(), `1 one, 2 ${MARKUP}, 3 outdated`)
  await page.locator('button:disabled', { hasText: 'Replay all' }).waitFor()
})

t.test(
  'an edit is kept across tabs, outlives a failed save, and never brings the password to the browser',
  async (t) => {
    await link('Config').click()
    const masked = url.replace(PASSWORD, '[hidden]')
    t.equal(await field('connection.url').inputValue(), masked)
    await field('errors.tolerance').fill('')
    await link('Activity').click()
    await link('Config').click()
    t.equal(await field('errors.tolerance').inputValue(), '')

    await field('connection.url').fill(`${masked}?password=[hidden]`)
    await button('Save').click()
    await status.getByText('Type the secret in its place').waitFor()
    await field('connection.url').fill(masked.replace(`:${proxy.port}`, ':port'))
    await beside('connection.url', 'Invalid')
    await field('connection.url').fill(`${masked}?application_name=notes`)
    await field('connection.url').blur()
    await untilChecked()
    await button('Save').click()
    await region('Tasks').waitFor()
    const stored = await storedConfig()
    t.strictSame([stored['connection.url'], stored['errors.tolerance']], [`${url}?application_name=notes`, undefined])
    const answers = await Promise.all(received)
    t.ok(answers.some((text) => text.includes(masked)))
    t.same(
      answers.filter((text) => text.includes(PASSWORD)),
      [],
    )
  },
)

t.test('a failed task is explained and restarted', async (t) => {
  await notes.db.query('ALTER TABLE notes ADD CONSTRAINT small CHECK (id < 4)')
  await until(async () => !('errors.tolerance' in (await worker.call('GET', `${path}/tasks`))[0].config))
  await notes.send([4, 'four'])
  await untilHealth('Down')
  t.match(await reason('small').innerText(), /^Down.*small.*restart/s)
  await looksRight(t, 'failed')
  await notes.db.query('ALTER TABLE notes DROP CONSTRAINT small')
  await button('Restart').click()
  await until(async () => (await notes.rows()).endsWith('4 four'))
})

t.test('it is paused, stopped, resumed and rewound, and asks before it stops or rewinds', async (t) => {
  await button('Pause').click()
  await reason('is paused').waitFor()
  await button('Stop…').click()
  await dialog.getByRole('button', { name: 'Cancel' }).click()
  t.equal((await worker.status(name)).connector.state, 'PAUSED')
  await button('Stop…').click()
  await ui.confirm('Stop')
  await notes.send([5, 'five'])
  await region('Partitions')
    .getByRole('row', { name: `${notes.topic} 0 – 5 6 1 ` })
    .waitFor()
  await page.getByRole('img', { name: 'Records, now 1' }).waitFor()
  await button('Resume').click()
  await until(async () => (await notes.rows()).endsWith('5 five'))

  await notes.db.query('DELETE FROM notes')
  await button('Rewind…').click()
  await dialog.getByLabel(/^Time, in/).fill('2999-01-01T00:00')
  await dialog.getByRole('button', { name: 'Rewind' }).click()
  await dialog.getByText('has not come yet').waitFor()
  await dialog.getByLabel(/^Time, in/).fill('2020-01-01T00:00')
  t.match(await dialog.innerText(), 'plain inserts are made twice')
  await looksRight(t, 'rewind')
  await ui.confirm('Rewind')
  await until(async () => (await notes.rows()) === `1 one, 2 ${MARKUP}, 3 newer, 4 four, 5 five`)
})

t.test('dead letters are shown a page at a time', async (t) => {
  const more = Array(60).fill({ value: 'with no context headers' })
  await notes.kafka.produce(notes.config['errors.deadletterqueue.topic.name'], more)
  const shown = () => page.getByRole('button', { name: /^0-\d+$/ }).allInnerTexts()
  const ids = (from: number, to: number) => Array.from({ length: to - from }, (_, index) => `0-${from + index}`)
  const total = (await worker.call('GET', `${path}/dead-letters`)).dead_letters.length

  await link('Dead letters').click()
  await button('0-49').waitFor()
  t.strictSame([await shown(), await button('Older').isDisabled()], [ids(0, 50), true])
  await button('Newer').click()
  await button('0-50').waitFor()
  t.strictSame([await shown(), await button('Newer').isDisabled()], [ids(50, total), true])
})

t.test('pasted lines are stored exactly, and a connector is deleted after a question', async (t) => {
  const sql = "UPDATE notes SET text = :text -- only this one\n\tWHERE id = :id;\n\nSELECT 'two  spaces\nand a line'\n"
  const key = '-----BEGIN KEY-----\nabc\n-----END KEY-----'
  await link('Config').click()
  await addKey('outbox.sql.Renamed', sql)
  await field('Another key').fill('outbox.sql.Viewed')
  await button('Add').click()
  await addKey('connection.password', key)
  await button('Save').click()
  await region('Tasks').waitFor()
  const stored = await storedConfig()
  t.strictSame(
    [stored['outbox.sql.Renamed'], stored['outbox.sql.Viewed'], stored['connection.password']],
    [sql, '', key],
  )

  await button('Delete…').click()
  t.match(await dialog.innerText(), 'config is lost for good')
  await ui.confirm('Delete')
  await page.getByText('No connectors yet').waitFor()
  t.same(await worker.call('GET', '/connectors'), [])
})

t.test("a Debezium source's transactions", async (t) => {
  const [db, topic, bank] = [await freshDatabase(t), await notes.kafka.topic(), uniqueName('bank')]
  // Three transfers, of which the second lacks a row.
  const records = [...bankStream(3 / 150_000, 'mixed').records()].slice(0, 15).filter((_, index) => index !== 7)
  await notes.kafka.produce(
    topic,
    records.map(({ key, value, headers }) => ({ key, value, headers: Object.fromEntries(headers) })),
  )
  await db.query(`${bankSchema(false)}; ALTER TABLE transfers ADD CONSTRAINT early CHECK (id < 3)`)
  await worker.create(bank, {
    'connector.class': 'PostgresSink',
    'connection.url': db.url,
    topics: topic,
    'transaction.topic': topic,
    'errors.tolerance': 'all',
    'errors.deadletterqueue.topic.name': `${topic}-dead`,
    'errors.deadletterqueue.context.headers.enable': 'true',
  })
  await ui.visit('connectors', bank)

  /** The topic's row on the tables page, once it matches: read, and then the counts that must add up to that. */
  async function accounted(t, pattern: string) {
    await link('Tables').click()
    const row = region('What became of each record').getByRole('row', { name: new RegExp(`^${topic} ${pattern}$`) })
    const [read, ...counts] = (await row.innerText()).split('\t').slice(1).map(Number)
    t.equal(
      counts.reduce((sum, count) => sum + count),
      read,
    )
  }

  await t.test('the tables page shows the rows of each table, and accounts for every record', async (t) => {
    await accounted(t, '14 3 0 0 \\d+ 0 0 [1-9]')
    t.match(
      await region('Tables').innerText(),
      /accounts\s+Never\s+2\s.*transfers\s+Never\s+1\s+(just now|\d+ \w+ ago)/s,
    )
    await looksRight(t, 'tables')
  })

  await t.test('one that cannot complete is skipped from its reason', async (t) => {
    await link('Activity').click()
    await page.getByRole('button', { name: /^Skip \d/ }).click()
    t.match(await dialog.innerText(), 'None of its changes will reach the target')
    await ui.confirm('Skip')
    await reason(/skipped/).waitFor()
    await reason('1 record could not be written, nor the rest of its transaction').waitFor()
    t.strictSame(await db.query('SELECT id::int FROM transfers'), [{ id: 1 }])
    await accounted(t, '\\d+ 0 \\d+ 0 \\d+ 3 2 0')
  })

  await t.test('a dead letter shows its table, key, time and row, and the row at fault', async (t) => {
    await link('Dead letters').click()
    await page.getByRole('row', { name: 'the one at fault' }).waitFor()
    await looksRight(t, 'letters')
    await page.getByRole('row', { name: 'Went with its transaction' }).first().getByRole('button').click()
    t.match(await figure('Record').innerText(), /Table\s+public\.accounts\s+Change\s+update\s+Time\s+.*20\d\d/)
    await dialog.getByRole('button', { name: /^Open/ }).click()
    await dialog.getByText('the one at fault').waitFor()
    t.match(await figure('Record').innerText(), /public\.transfers\s+Change\s+create/)
    t.match(await figure('Key').innerText(), /id\s+3$/)
    t.match(await figure('Row').innerText(), /amount\s+30\s+made_at\s+2026-01-01T00:00:00\.003482Z/)
    t.match(await dialog.innerText(), 'early')
    t.notMatch(await dialog.innerText(), '"schema"')
    await looksRight(t, 'letter')
    await page.keyboard.press('Escape')
  })
})

t.test('a schema change that needs a decision has its ALTER ready to copy', async (t) => {
  const [db, topic, shop] = [await freshDatabase(t), await notes.kafka.topic(), uniqueName('shop')]
  const insert = (id: number, column: string) => {
    const struct = (field: string, fields: object[]) => ({ type: 'struct', field, optional: true, fields })
    const [key, text] = [{ type: 'int32', field: 'id' }, (field: string) => ({ type: 'string', field, optional: true })]
    const source = struct('source', ['connector', 'schema', 'table'].map(text))
    const payload = {
      op: 'c',
      after: { id, [column]: 'x' },
      source: { connector: 'postgresql', schema: 'public', table: 'items' },
    }
    return {
      key: JSON.stringify({ schema: struct('key', [key]), payload: { id } }),
      value: JSON.stringify({
        schema: struct('value', [text('op'), struct('after', [key, text(column)]), source]),
        payload,
      }),
    }
  }
  await db.query('CREATE TABLE items (id int PRIMARY KEY, title text)')
  await notes.kafka.produce(topic, [insert(1, 'title'), insert(2, 'label')])
  await worker.create(shop, { 'connector.class': 'PostgresSink', 'connection.url': db.url, topics: topic })
  await ui.visit('connectors', shop, 'tables')
  const decision = region('A schema change waits for your decision')
  await decision.locator('.sql', { hasText: 'RENAME COLUMN' }).getByRole('button', { name: 'Copy' }).click()
  await page.getByText('Copied.').waitFor()
  await looksRight(t, 'decision')
  await db.query(await page.evaluate(() => navigator.clipboard.readText()))
  await decision.getByRole('button', { name: 'Restart' }).click()
  await untilHealth('OK')
  await until(async () => (await db.value('SELECT count(label)::int FROM items')) === 2)
})

t.test('a table that was found to differ shows in the health, and first among the tables', async (t) => {
  const verified = uniqueName('verified')
  await worker.create(verified, { 'connector.class': 'VerifyingSink', topics: await notes.kafka.topic() })
  await ui.visit('connectors', verified)
  await reason('differs from its source in public.orders (4 rows)').getByRole('link', { name: 'Go to tables' }).click()
  t.match(await region('Tables').innerText(), /orders\s+4 rows differ\s+6\d min ago.*accounts\s+Equal\s+6\d min ago/s)
})

t.test('it says so when the worker is gone, and has broken no rule', async (t) => {
  await worker.kill()
  t.match(await page.getByRole('alert').filter({ hasText: 'out of date' }).innerText(), 'does not answer')
  t.same(ui.faults, [])
})

t.test('a read-only user gets only what that role may do', async (t) => {
  const properties = { 'rest.auth.readonly.user.viewer': 'looking', 'rest.auth.admin.user.boss': 'changing' }
  const guarded = await startWorker(t, { properties })
  for (const path of ['/console', '/console/main.js', '/workers', '/overview']) {
    t.equal((await guarded.request('GET', path)).status, 401, path)
  }
  const [own, watched] = [await shortNotes(t), uniqueName('watched')]
  await own.send([1, 'too long'])
  await fetch(`${guarded.url}/connectors/${watched}/config`, {
    method: 'PUT',
    headers: { authorization: `Basic ${btoa('boss:changing')}`, 'content-type': 'application/json' },
    body: JSON.stringify({ ...own.config, 'connection.url': own.db.url.replace('@', `:${PASSWORD}@`) }),
  })
  const viewer = await openConsole(t, guarded.url, { httpCredentials: { username: 'viewer', password: 'looking' } })
  const refused: string[] = []
  viewer.page.on('response', (response) => response.status() === 403 && refused.push(response.url()))
  const controls = () =>
    viewer.page
      .locator('main :is(button, .button, textarea, select, [type=checkbox]):not(th *, .segments *)')
      .allInnerTexts()

  await viewer.visit()
  await viewer.region('Connectors').getByText('could not be written').waitFor()
  t.same(await controls(), [])
  await viewer.region('Connectors').getByRole('link').click()
  await viewer.link('Go to dead letters').click()
  await viewer.page.getByRole('row', { name: 'too long' }).waitFor()
  t.same(await controls(), ['Refresh'])
  await viewer.link('Config').click()
  t.match(await viewer.region('Config').innerText(), own.db.url.replace('@', ':[hidden]@'))
  t.same([await controls(), refused, viewer.faults], [[], [], []])
  await viewer.looksRight(t, 'read-only')
})
