# The job, for `sidekiq -r`. Run by itself, it takes a job's options as JSON from each line of its input.
require "json"
require "sidekiq"

class Nap
  include Sidekiq::Worker
  sidekiq_retry_in { 300 }

  def perform(seconds)
    raise "as asked" if seconds.negative?

    sleep(seconds)
  end
end

if $PROGRAM_NAME == __FILE__
  $stdout.sync = true
  $stdin.each_line { |line| puts Sidekiq::Client.push(JSON.parse(line).merge("class" => Nap)).to_json }
end
