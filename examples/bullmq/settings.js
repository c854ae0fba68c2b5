function setting(name, otherwise) {
  const value = Number(process.env[name] || otherwise);
  if (value > 0) return value;
  console.error(`${name} must be a number above 0, not "${process.env[name]}"`);
  process.exit(2);
}

module.exports = {
  QUEUE: process.env.QUEUE ?? "emails",
  REDIS_URL: process.env.REDIS_URL ?? "redis://localhost:6379",
  setting,
};
