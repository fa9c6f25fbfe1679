// Carries out the Dockerfile with no engine, in a folder that stands for the image's root, and then runs the compose
// file's example on what that has made.
import { cpSync, existsSync, mkdirSync, readFileSync, statSync } from 'node:fs'
import { basename, join, relative, resolve } from 'node:path'
import { userInfo } from 'node:os'
import t from 'tap'
import { ConnectApi } from '../../dev/services/connect-api.ts'
import { createDatabase, execute } from '../../dev/services/database.ts'
import { run } from '../../dev/services/run.ts'
import { scratch } from '../../dev/services/scratch.ts'
import { dockerFile, instruction, instructions, variablesIn } from '../support/dockerfile.ts'
import { privateServer } from '../support/services.ts'
import { startWorker } from '../support/worker.ts'

const context = dockerFile('..')
const read = (name: string) => readFileSync(dockerFile(name), 'utf8')
const ignored = read('Dockerfile.dockerignore').trim().split('\n')
const root = scratch('image')
t.teardown(() => root.remove())

/** Moves absolute paths under the stand-in root, and gives the image's user's files to whoever runs the test. */
const rooted = (text: string) =>
  text
    .replace(/(?<=^|[ ="])\/(?=\w)/g, `${root.path}/`)
    .replace('-o 1000 -g 1000', `-o ${userInfo().uid} -g ${userInfo().gid}`)

function shell(cwd: string, ...command: string[]) {
  const env = Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name))
  const [program, ...args] = command
  return run(program, args, { cwd, env: Object.fromEntries(env) })
}

function copy(words: string[], cwd: string) {
  const destination = resolve(cwd, words.at(-1))
  const filter = (path: string) => !ignored.includes(relative(context, path))
  for (const source of words.slice(0, -1).map((word) => resolve(context, word))) {
    const to = statSync(source).isDirectory() ? destination : join(destination, basename(source))
    cpSync(source, to, { recursive: true, verbatimSymlinks: true, filter })
  }
}

t.test("the Dockerfile's steps make a worker that runs the example", async (t) => {
  const bin = rooted('/usr/local/bin')
  mkdirSync(bin, { recursive: true })
  let cwd = root.path
  for (const { name, rest } of instructions) {
    if (name === 'WORKDIR') mkdirSync((cwd = rooted(rest)), { recursive: true })
    if (name === 'COPY')
      copy(
        rooted(rest)
          .replace(/^--from=\S+ /, '')
          .split(' '),
        cwd,
      )
    if (name === 'RUN') await shell(cwd, 'sh', '-ec', rooted(rest))
  }
  await shell(root.path, 'rm', '-rf', 'build')
  t.notOk(existsSync(join(cwd, 'node_modules/esbuild')), 'the build tools stay behind')

  const [kafka, postgres] = [await privateServer(t, 'kafka'), await privateServer(t, 'postgres')]
  const { bootstrap } = kafka.address
  const penstock = join(bin, JSON.parse(instruction('ENTRYPOINT'))[0])
  const worker = await startWorker(t, { command: [penstock], bootstrap, env: variablesIn(rooted(instruction('ENV'))) })
  const check = JSON.parse(rooted(instruction('HEALTHCHECK')).split(' CMD ')[1])
  await t.resolves(shell(cwd, 'env', `CONNECT_REST_PORT=${worker.port}`, ...check), 'it is healthy')
  t.match(await worker.call('GET', '/console/main.js'), 'No connectors yet')

  const [source, target] = [
    await createDatabase(postgres.address, 'shop'),
    await createDatabase(postgres.address, 'copy'),
  ]
  await execute(source, read('example/source.sql'))
  const debezium = new ConnectApi((await privateServer(t, 'connect', { bootstrap })).address.url)
  const { host, port, user } = postgres.address
  const addresses = { 'database.hostname': host, 'database.port': port, 'database.user': user }
  await debezium.create('shop', { ...JSON.parse(read('example/debezium.json')), ...addresses })
  await worker.create('shop', { ...JSON.parse(read('example/sink.json')), 'connection.url': target })
  const verified = () =>
    worker.untilApplied(
      'shop',
      () => shell(cwd, penstock, 'verify', '--source', source, '--copy', target).catch(() => ''),
      {
        intervalMs: 2000,
        timeoutMs: 240_000,
      },
    )
  t.match(await verified(), 'public.orders: 2 rows, equal')
  await execute(source, "INSERT INTO customers VALUES (3, 'Third customer'); INSERT INTO orders VALUES (3, 3, 5)")
  t.match(await verified(), 'public.orders: 3 rows, equal')
  t.equal(await worker.stop(), 0)
})
