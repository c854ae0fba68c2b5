const cluster = require("node:cluster");

require(cluster.isPrimary ? "./primary" : "./worker");
