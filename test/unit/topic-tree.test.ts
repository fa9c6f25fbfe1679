import { deepStrictEqual } from 'node:assert'
import fc from 'fast-check'
import mqttPacket from 'mqtt-packet'
import t from 'tap'
import { topicTreeConfig } from '../../connectors/topic-tree/config.ts'
import { joinMembers, splitMembers } from '../../connectors/topic-tree/json-members.ts'
import { escapeLevel, pathProblem, tablePath } from '../../connectors/topic-tree/paths.ts'
import { PublishPacket } from '../../connectors/topic-tree/publish-packet.ts'

const holds = (t, property) => t.doesNotThrow(() => fc.assert(property, { seed: 11, numRuns: 500 }))
const awkward = fc.string({ unit: fc.constantFrom(...'%,/+#$N0a\0\n\u0085\uffff😀', '\ud800'), maxLength: 3 })

t.test('no name or key adds a level, acts as a wildcard or is taken for another', async (t) => {
  const seen = new Map()
  const property = fc.property(awkward, fc.option(awkward), (table, value) => {
    const key = escapeLevel(value)
    const path = `${tablePath('${database}/${table}', { database: table, schema: null, table })}/${key}`
    const isUnique = !seen.has(key) || seen.get(key) === value
    seen.set(key, value)
    return isUnique && pathProblem(path) === undefined && path.split('/').length === 3 && !key.includes(',')
  })
  holds(t, property)
  t.equal(escapeLevel('a,b/c é'), 'a%2Cb%2Fc é')
})

t.test("an object's members are split with their text untouched", async (t) => {
  const members = fc.array(fc.tuple(fc.string({ unit: 'binary' }), fc.json())).map((entries) => new Map(entries))
  holds(
    t,
    fc.property(members, (given) => deepStrictEqual(splitMembers(joinMembers(given)), given)),
  )
  t.same([...splitMembers(' { "a" : 1.50 , "b":[9007199254740993] } ').values()], ['1.50', '[9007199254740993]'])
  t.throws(() => splitMembers('[1]'))
})

t.test("the adapter's own keys are accepted, and a pattern that cannot be a topic is refused", async (t) => {
  const url = { 'mqtt.url': 'mqtt://localhost' }
  t.has(
    topicTreeConfig.parse({ ...url, topicMapping: 'row', diffusionTopicPattern: 'x/${schema}', includeSchema: 'true' }),
    {
      'topic.mapping': 'ROW',
      'topic.pattern': 'x/${schema}',
      'include.schema': true,
    },
  )
  for (const pattern of ['a/#', '$SYS/${table}', '${topic}', '']) {
    t.throws(() => topicTreeConfig.parse({ ...url, 'topic.pattern': pattern }), /topic\.pattern/)
  }
  t.throws(() => topicTreeConfig.parse({ ...url, 'mqtt.password': 'x' }), /needs mqtt\.username/)
})

t.test('a PUBLISH has the very bytes that MQTT.js would send', async (t) => {
  const text = fc.string({ unit: 'binary', minLength: 1 })
  const lengths = fc.constantFrom(0, 100, 16_360, 2_097_130).chain((base) => fc.integer({ min: base, max: base + 30 }))
  const payloads = fc.oneof(text, fc.uint8Array(), lengths.map(Buffer.alloc))
  const userProperties = fc.dictionary(fc.constantFrom('a', 'é'), fc.oneof(text, fc.constant('x'.repeat(200))), {
    minKeys: 1,
  })
  const options = fc.record({ retain: fc.boolean(), contentType: text, userProperties }, { requiredKeys: ['retain'] })
  const versions = fc.option(fc.bigInt(0n, 2n ** 63n), { nil: undefined })
  const property = fc.property(
    text,
    payloads,
    options,
    fc.nat(65_535),
    versions,
    (topic, payload, given, messageId, version) => {
      const packet = new PublishPacket(topic, payload, given, version)
      const block = Buffer.alloc(1 + packet.size)
      const { retain, ...properties } = given
      if (version !== undefined)
        properties.userProperties = { ...given.userProperties, 'penstock-version-1': `${version}` }
      const theirs = { cmd: 'publish', qos: 1, topic, payload: Buffer.from(payload), retain, messageId, properties }
      const expected = mqttPacket.generate(theirs, { protocolVersion: 5 })
      return packet.writeTo(block, 1, messageId) === block.length && block.subarray(1).equals(expected)
    },
  )
  holds(t, property)
  t.throws(() => new PublishPacket('a', '', { retain: true, contentType: 'x'.repeat(65_536) }), /longer than 65535/)
  t.throws(() => new PublishPacket('a', new ArrayBuffer(1), { retain: true }), /string or a Uint8Array/)
})
