import mqtt from 'mqtt'

const [url, path] = process.argv.slice(2)
if (!path) {
  console.error('Usage: node live-table.mjs BROKER_URL TABLE_PATH')
  process.exit(2)
}

const shownRows = 25
let rows = new Map()
let isDrawDue = false

function draw() {
  isDrawDue = false
  const first = [...rows].sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true })).slice(0, shownRows)
  console.clear()
  console.log(`${path}: ${rows.size} rows`)
  console.table(Object.fromEntries(first))
}

// Long numbers are quoted first, since JSON.parse would round them.
const parse = (payload) =>
  JSON.parse(
    String(payload).replace(/"(?:[^"\\]|\\.)*"|-?[\d.]{16,}(?:e[+-]?\d+)?/g, (token) =>
      token[0] === '"' ? token : `"${token}"`,
    ),
  )

const client = await mqtt.connectAsync(url, { protocolVersion: 5 })
client.on('message', (topic, payload) => {
  const key = topic.slice(path.length + 1)
  if (topic === path) rows = new Map(payload.length === 0 ? [] : Object.entries(parse(payload)))
  else if (payload.length === 0) rows.delete(key)
  else rows.set(key, parse(payload))
  if (!isDrawDue) setTimeout(draw, 100)
  isDrawDue = true
})
// At QoS 1 a broker may queue only part of a large table for a new subscriber.
await client.subscribeAsync([path, `${path}/+`], { qos: 0 })
draw()
