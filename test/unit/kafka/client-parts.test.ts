import { getEventListeners } from 'node:events'
import fc from 'fast-check'
import t from 'tap'
import { assignAllToOne, assignBalanced, type Subscriber } from '../../../runtime/kafka/group/assignors.ts'
import { decodeSubscription, encodeSubscription } from '../../../runtime/kafka/group/consumer-protocol.ts'
import { clientPropertyProblems, createKafkaClient } from '../../../runtime/kafka/index.ts'
import { BufferPool } from '../../../runtime/kafka/network/buffer-pool.ts'
import { FrameReader } from '../../../runtime/kafka/network/frame-reader.ts'
import { partitionName } from '../../../runtime/kafka/partitions.ts'
import { jaasEntryFor, parseJaas } from '../../../runtime/kafka/security/jaas.ts'
import { abortable, childOf, sleep } from '../../../runtime/kafka/waiting.ts'

const seed = 20_260_101
const topics = ['a', 'b', 'c']
const counts = fc
  .tuple(...topics.map((topic) => fc.tuple(fc.constant(topic), fc.nat(12))))
  .map((pairs) => new Map(pairs))
const member = (id: number, more: Partial<Subscriber> = {}): Subscriber => ({
  memberId: `m${id}`,
  instanceId: null,
  topics,
  owned: [],
  ownedIn: -1,
  ...more,
})

t.test('every partition goes to exactly one of its subscribers, whatever members claim', async (t) => {
  const owned = fc.array(fc.record({ topic: fc.constantFrom(...topics, 'gone'), partition: fc.nat(14) }))
  const offers = fc.array(fc.record({ topics: fc.subarray(topics), owned, ownedIn: fc.nat(2) }), { minLength: 1 })
  const property = fc.property(offers, counts, (offered, partitionCounts) => {
    const members = offered.map((offer, id) => member(id, decodeSubscription(encodeSubscription(offer))))
    const shares = assignBalanced(members, partitionCounts)
    const given = [...shares.values()].flat().map(partitionName)
    const due = [...new Set(offered.flatMap((offer) => offer.topics))].reduce(
      (sum, x) => sum + partitionCounts.get(x),
      0,
    )
    const reversed = assignBalanced(members.toReversed(), partitionCounts)
    return (
      given.length === due &&
      new Set(given).size === due &&
      members.every((one) => shares.get(one.memberId).every(({ topic }) => one.topics.includes(topic))) &&
      JSON.stringify([...shares]) === JSON.stringify([...reversed])
    )
  })
  t.doesNotThrow(() => fc.assert(property, { seed, numRuns: 300 }))
})

t.test('shares are even, and a change of members moves as few partitions as can be', async (t) => {
  const ids = fc.uniqueArray(fc.nat(7), { minLength: 1 })
  const property = fc.property(ids, ids, counts, (before, after, partitionCounts) => {
    const first = assignBalanced(
      before.map((id) => member(id)),
      partitionCounts,
    )
    const members = after.map((id) => member(id, { owned: first.get(`m${id}`) ?? [], ownedIn: 1 }))
    const second = assignBalanced(members, partitionCounts)
    const sizes = [...second.values()].map((share) => share.length)
    const total = sizes.reduce((a, b) => a + b)
    const kept = members.flatMap(({ memberId, owned }) =>
      owned.filter((one) => second.get(memberId).map(partitionName).includes(partitionName(one))),
    )
    const quota = (rank: number) => Math.floor(total / after.length) + (rank < total % after.length ? 1 : 0)
    const keepable = members
      .map(({ owned }) => owned.length)
      .sort((a, b) => b - a)
      .reduce((sum, size, rank) => sum + Math.min(size, quota(rank)), 0)
    return Math.max(...sizes) - Math.min(...sizes) <= 1 && kept.length === keepable
  })
  t.doesNotThrow(() => fc.assert(property, { seed, numRuns: 1000 }))
})

t.test('all-to-one prefers the latest owner', async (t) => {
  const owner = (...members: Subscriber[]) =>
    [...assignAllToOne(members, new Map([['a', 2]]))].flatMap(([id, share]) =>
      share.length > 0 ? [id, share.length] : [],
    )
  const owned = [{ topic: 'a', partition: 0 }]
  t.same(owner(member(2), member(1)), ['m1', 2])
  t.same(owner(member(1, { topics: [] }), member(2)), ['m2', 2])
  t.same(owner(member(1, { ownedIn: 9 }), member(2, { owned, ownedIn: 4 }), member(3, { owned, ownedIn: 5 })), [
    'm3',
    2,
  ])
})

t.test('frames come whole, however the socket cuts them', async (t) => {
  const sizes = fc.array(fc.oneof(fc.integer({ min: 4, max: 40 }), fc.integer({ min: 4, max: 200_000 })))
  const reads = fc.array(fc.oneof(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 1, max: 99_999 })))
  const property = fc.property(sizes, reads, (frameSizes, readSizes) => {
    const sent = frameSizes.map((size, index) => Buffer.alloc(size, `frame ${index}`))
    const prefix = ({ length }: Buffer) => Buffer.from(new Uint32Array([length]).buffer).swap32()
    const stream = Buffer.concat(sent.flatMap((frame) => [prefix(frame), frame]))
    const got: Buffer[] = []
    const reader = new FrameReader({ accepts: () => true, onFrame: (frame) => got.push(frame) })
    for (let at = 0, turn = 0; at < stream.length; turn++) {
      const target = reader.buffer()
      const length = stream.copy(target, 0, at, Math.min(stream.length, at + (readSizes[turn] ?? 50_000)))
      at += length
      reader.callback(length, target)
    }
    return got.length === sent.length && got.every((frame, index) => frame.equals(sent[index]))
  })
  t.doesNotThrow(() => fc.assert(property, { seed, numRuns: 300 }))
})

t.test('the buffer pool reuses within its bound, and never hands one buffer out twice', async (t) => {
  const pool = new BufferPool(250_000)
  const [a, b, c] = [1, 2, 3].map(() => pool.take(100_000))
  t.ok(a.byteLength >= 100_000 && a.byteLength <= 125_000)
  pool.give(a)
  pool.give(a)
  t.equal(pool.take(99_000), a)
  t.not(pool.take(99_000), a)
  for (const buffer of [a, b, c]) pool.give(buffer)
  t.equal([1, 2, 3].filter(() => [a, b, c].includes(pool.take(100_000))).length, 2)
  structuredClone(a, { transfer: [a] })
  pool.give(a)
  t.not(pool.take(100_000), a, 'nor one that was transferred')
})

t.test('a full pool gives up the size that has been out of use for longest', async (t) => {
  const pool = new BufferPool(250_000)
  const [stale, small, large] = [120_000, 20_000, 150_000].map((bytes) => pool.take(bytes))
  for (const buffer of [stale, small, large]) pool.give(buffer)
  t.not(pool.take(120_000), stale)
  t.equal(pool.take(20_000), small)
  t.equal(pool.take(150_000), large)
})

t.test('waits leave no listener on a signal that lives on', async (t) => {
  const { signal } = new AbortController()
  await Promise.allSettled([sleep(1, signal), abortable(Promise.reject(new Error('no')), signal)])
  childOf(signal).abort()
  t.same(getEventListeners(signal, 'abort'), [])
})

t.test('JAAS entries', async (t) => {
  const entry = String.raw`  a.b.Module  REQUIRED /* c */ username = 'it"s' // d
    password="p\"=;\\ //\t\101" debug=true __proto__="x" ; `
  t.same(Object.entries(parseJaas(entry).options), [
    ['username', 'it"s'],
    ['password', 'p"=;\\ //\tA'],
    ['debug', 'true'],
    ['__proto__', 'x'],
  ])
  for (const [text, message] of [
    ['M username="hunter2";', /must start with a login module/],
    ['M required password="hunter2"', /semicolon/],
    ['M required password="hunter2;', /not closed/],
    ['M required password=hunter2 hunter2;', /^Option 2 is not/],
    ['M required; N required password="hunter2";', /one login module/],
    [`M required password="${'\\"'.repeat(99_999)}`, /longer than/],
  ] as const) {
    t.throws(() => parseJaas(text), { name: 'SyntaxError', message })
  }
})

t.test('JAAS files', async (t) => {
  const file = `KafkaServer { a.PlainLoginModule required password="server"; };
    // KafkaClient { a.PlainLoginModule required password="comment"; };
    KafkaClient{a.PlainLoginModule required password="};" ; b.ScramLoginModule optional password='{x}';};`
  t.equal(parseJaas(jaasEntryFor(file, 'PLAIN')).options.password, '};')
  t.equal(parseJaas(jaasEntryFor(file, 'scram-sha-512')).options.password, '{x}')
  t.throws(() => jaasEntryFor('Client { M required; };'), /no section "KafkaClient/)
  t.throws(() => jaasEntryFor('KafkaClient { M required password="hunter2" };'), /semicolon/)
})

t.test('problems in client properties are listed by key, with no secret', async (t) => {
  const sasl = (mechanism: string, options = 'password="hunter2"') => ({
    'security.protocol': 'SASL_SSL',
    'sasl.mechanism': mechanism,
    'sasl.jaas.config': `M required ${options};`,
  })
  const endpoint = 'sasl.oauthbearer.token.endpoint.url'
  const tls = { 'security.protocol': 'SSL' }
  const cases: [Record<string, string>, string[], RegExp?][] = [
    [{ 'bootstrap.servers': ' a:1, SSL://b.c:2,[::1]:3, ', 'security.protocol': ' plaintext ' }, []],
    [{ 'sasl.mechanism': 'GSSAPI', 'ssl.keystore.type': 'unused' }, []],
    [sasl(' scram-sha-256', 'username=u password="hunter2"'), []],
    [
      { 'bootstrap.servers': 'user:hunter2@host', 'request.timeout.ms': '1s' },
      ['bootstrap.servers', 'request.timeout.ms'],
    ],
    [{ 'bootstrap.servers': 'host:65536' }, ['bootstrap.servers']],
    [{ 'security.protocol': 'TLS' }, ['security.protocol']],
    [sasl('GSSAPI', 'serviceName=kafka useKeyTab=true'), ['sasl.jaas.config'], /needs principal/],
    [sasl(''), ['sasl.kerberos.service.name'], /set sasl.mechanism/],
    [sasl('PLAIN'), ['sasl.jaas.config'], /needs username/],
    [sasl('PLAIN', 'hunter2'), ['sasl.jaas.config']],
    [sasl('SCRAM-SHA-512', 'username=u password=hunter2 tokenauth=true'), ['sasl.jaas.config'], /Delegation/],
    [{ ...sasl('OAUTHBEARER'), [endpoint]: 'ftp://hunter2' }, [endpoint]],
    [{ ...sasl('OAUTHBEARER'), [endpoint]: 'https://login.example' }, ['sasl.jaas.config'], /clientId/],
    [{ ...sasl('OAUTHBEARER'), 'sasl.login.callback.handler.class': 'my.Own' }, ['sasl.login.callback.handler.class']],
    [
      { ...tls, 'ssl.keystore.type': 'PKCS11', 'ssl.keystore.key': 'hunter2' },
      ['ssl.keystore.type', 'ssl.keystore.key'],
    ],
    [{ ...tls, 'ssl.truststore.certificates': 'x', 'ssl.truststore.location': 'y' }, ['ssl.truststore.certificates']],
    [{ ...tls, 'ssl.endpoint.identification.algorithm': 'none' }, ['ssl.endpoint.identification.algorithm']],
    [{ ...tls, 'ssl.enabled.protocols': 'TLSv1.1' }, ['ssl.enabled.protocols']],
  ]
  for (const [properties, keys, message = /^/] of cases) {
    const problems = clientPropertyProblems({ 'bootstrap.servers': 'host:9092', ...properties })
    t.same(
      problems.map(({ key }) => key),
      keys,
    )
    t.ok(problems.every((problem) => message.test(problem.message) && !problem.message.includes('hunter2')))
  }
  t.throws(() => createKafkaClient(sasl('GSSAPI'), console), {
    name: 'FatalError',
    message: /bootstrap.servers.*GSSAPI/,
  })
})
