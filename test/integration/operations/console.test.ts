import { join } from 'node:path'
import t from 'tap'
import { openPage } from '../../support/browser.ts'
import { uniqueName } from '../../support/kafka.ts'
import { startProxy } from '../../support/proxy.ts'
import { until } from '../../support/wait.ts'
import { startWorker } from '../../support/worker.ts'
import { shortNotes } from './notes.ts'

const MARKUP = '<img src=x>'
const name = uniqueName(`a/b #?% ${MARKUP}`)
const worker = await startWorker(t)
const notes = await shortNotes(t)
const proxy = await startProxy(t, notes.db)
const { page, faults } = await openPage(t, worker.url)

const button = (name: string) => page.getByRole('button', { name, exact: true })
const link = (name: string) => page.getByRole('link', { name, exact: true })
const field = (key: string) => page.getByLabel(key, { exact: true })
const region = (name: string) => page.getByRole('region', { name, exact: true })
const inState = (state: string) => page.locator('.heading .badge', { hasText: state }).waitFor()

/** With SCREENSHOTS set to a folder, the test leaves pictures there. */
async function picture(name: string) {
  if (!process.env.SCREENSHOTS) return
  for (const colorScheme of ['dark', 'light'] as const) {
    await page.emulateMedia({ colorScheme })
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${colorScheme}.png`), fullPage: true })
  }
}

t.test('an empty cluster shows its worker, under a strict policy', async (t) => {
  const response = await page.goto(`${worker.url}/console/`)
  t.match(response.headers()['content-security-policy'], /^default-src 'none'; script-src 'self';/)
  await page.getByText('No connectors yet').waitFor()
  t.match(await region('Workers').getByRole('row', { name: 'Leader' }).innerText(), `:${worker.port}`)
  await page.keyboard.press('Tab')
  await page.keyboard.press('Enter')
  await page.getByRole('heading', { name: 'New connector' }).waitFor()
})

t.test('a connector is made in a form that checks and previews it', async (t) => {
  await notes.send([1, 'one'], [2, MARKUP], [3, 'outdated'], [3, 'newer'])
  const { 'connector.class': sink, ...config } = { ...notes.config, 'connection.url': notes.db.urlVia(proxy.port) }
  await page.getByRole('combobox', { name: 'Sink' }).selectOption(sink)
  await page.getByLabel('Show every setting').check()
  for (const [key, value] of Object.entries({ name, ...config })) await field(key).fill(value)
  await page.getByText('The config is valid').waitFor()
  await page.getByLabel('Show every setting').uncheck()

  await field('errors.tolerance').fill('some')
  await page.getByText('Problems to fix: 1').waitFor()
  t.equal(await field('errors.tolerance').getAttribute('aria-invalid'), 'true')
  t.ok(await button('Create').isDisabled())
  await field('errors.tolerance').fill('all')

  const shown = (title: string) => page.getByRole('figure', { name: title }).first().innerText()
  await field("A record's value").fill('{"id":9007199254740993}')
  await button('Preview this value').click()
  t.match(await shown('After the transforms'), '"id": 9007199254740993')
  await button('Sample the topics').click()
  await page.getByRole('heading', { name: `${notes.topic}:0:0` }).waitFor()
  t.match(await shown('Before the transforms'), `"topic": "${notes.topic}"`)
  t.match(await shown('After the transforms'), '"topic": "notes"')
  await picture('editor')

  await button('Create').click()
  await link(name).click()
  t.same(await worker.call('GET', `/connectors/${encodeURIComponent(name)}/config`), {
    'connector.class': sink,
    name,
    ...config,
  })
  await worker.untilApplied(name, async () => (await notes.rows()) === '1 one, 3 newer')
})

t.test('a rejected row is inspected, and replayed once the table is fixed', async (t) => {
  await link('Dead letters').click()
  await button('0-0').click()
  t.match(await page.getByRole('figure', { name: 'Value' }).innerText(), `{"id":2,"text":"${MARKUP}"}`)
  t.match(await page.getByRole('figure', { name: 'Reason' }).innerText(), 'too long')
  t.equal(await page.locator('main img').count(), 0, 'names and values stay text')
  await picture('letter')
  await page.keyboard.press('Escape')

  await page.getByLabel('Select 0-0').check()
  await button('Replay selected').click()
  t.match(await page.getByRole('status').innerText(), /Replayed 0 of 1.*too long/s)

  await notes.db.query('ALTER TABLE notes ALTER text TYPE text')
  await button('Replay all').click()
  await page.getByText('Replayed 1 of 2').waitFor()
  await page.getByRole('row', { name: /0-0 Replayed/ }).waitFor()
  t.equal(await notes.rows(), `1 one, 2 ${MARKUP}, 3 newer`)
  await picture('replay')

  page.once('dialog', (question) => question.accept())
  await button('Force 1…').click()
  await page.getByText('Replayed 1 of 1').waitFor()
  t.equal(await notes.rows(), `1 one, 2 ${MARKUP}, 3 outdated`)
})

t.test('it pauses and resumes, and shows lag and what a task waits for', async (t) => {
  await link('Activity').click()
  await button('Pause').click()
  await inState('Paused')
  await worker.untilTasks(name, 'PAUSED')
  await proxy.refuse()
  await notes.send([4, 'four'], [5, 'five'])
  await page.getByRole('img', { name: 'Records, now 2' }).waitFor()
  await button('Resume').click()
  await inState('Waiting')
  t.match(await page.locator('.notice.warn', { hasText: 'Waiting since' }).innerText(), /Postgres/)
  t.match(await region('Partitions').innerText(), new RegExp(`${notes.topic}\\s+0\\s+\\S+\\s+4\\s+6\\s+2\\s`))
  await proxy.restore()
  await page.getByRole('img', { name: 'Records, now 0' }).waitFor()
})

t.test('an edit is saved, and a failed task is explained and restarted', async (t) => {
  await link('Config').click()
  await field('errors.tolerance').fill('')
  await button('Save').click()
  await region('Tasks').waitFor()
  const path = `/connectors/${encodeURIComponent(name)}`
  t.equal((await worker.call('GET', `${path}/config`))['errors.tolerance'], undefined)
  await notes.db.query('ALTER TABLE notes ADD CONSTRAINT small CHECK (id < 6)')
  await until(async () => !('errors.tolerance' in (await worker.call('GET', `${path}/tasks`))[0].config))
  await notes.send([6, 'six'])
  await inState('Failed')
  t.match(await page.locator('.notice.bad', { hasText: 'Task 0 has failed' }).innerText(), 'small')
  await picture('failed')
  await notes.db.query('ALTER TABLE notes DROP CONSTRAINT small')
  await button('Restart').click()
  await until(async () => (await notes.rows()).endsWith('6 six'))
})

t.test('dead letters are shown a page at a time', async (t) => {
  const more = Array(60).fill({ value: 'with no context headers' })
  await notes.kafka.produce(notes.config['errors.deadletterqueue.topic.name'], more)
  const shown = () => page.getByRole('button', { name: /^0-\d+$/ }).allInnerTexts()
  const ids = (from: number, to: number) => Array.from({ length: to - from }, (_, index) => `0-${from + index}`)
  const total = (await worker.call('GET', `/connectors/${encodeURIComponent(name)}/dead-letters`)).dead_letters.length

  await link('Dead letters').click()
  await button('0-49').waitFor()
  t.strictSame([await shown(), await button('Older').isDisabled()], [ids(0, 50), true])
  await button('Newer').click()
  await button('0-50').waitFor()
  t.strictSame([await shown(), await button('Newer').isDisabled()], [ids(50, total), true])
  await button('Older').click()
  await button('0-0').waitFor()
  t.strictSame(await shown(), ids(0, 50))
})

t.test('it says so when the worker is gone, and has broken no rule', async (t) => {
  await worker.kill()
  t.match(await page.getByRole('alert').filter({ hasText: 'out of date' }).innerText(), 'does not answer')
  t.same(faults, [])
})

t.test("it is under the API's authentication", async (t) => {
  const guarded = await startWorker(t, { properties: { 'rest.auth.readonly.user.viewer': 'sesame' } })
  for (const path of ['/console', '/console/main.js', '/workers']) {
    t.equal((await guarded.request('GET', path)).status, 401, path)
  }
  const { page } = await openPage(t, guarded.url, { httpCredentials: { username: 'viewer', password: 'sesame' } })
  await page.goto(`${guarded.url}/console#/new`)
  await page.getByRole('combobox', { name: 'Sink' }).selectOption('PostgresSink')
  t.equal(await page.getByRole('alert').innerText(), 'These credentials may only read.')
})
