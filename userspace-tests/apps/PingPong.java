// SPDX-License-Identifier: GPL-2.0
import java.util.Arrays;
import java.util.Random;
import mpi.MPI;

/**
 * "PingPong ROUNDS SIZE..." bounces checked messages between two MPJ ranks, and
 * prints "pingpong SIZE NANOSECONDS" with the mean round trip of each size.
 */
public class PingPong {
	static void send(byte[] data, int rank) {
		MPI.COMM_WORLD.Send(data, 0, data.length, MPI.BYTE, rank, 0);
	}

	static void receive(byte[] data, int rank) {
		MPI.COMM_WORLD.Recv(data, 0, data.length, MPI.BYTE, rank, 0);
	}

	static void ping(int rounds, int size) {
		byte[] sent = new byte[size], back = new byte[size];
		long elapsed = 0;

		new Random(size).nextBytes(sent);
		for (int round = 0; round < rounds; round++) {
			sent[round % size]++;
			elapsed -= System.nanoTime();
			send(sent, 1);
			receive(back, 1);
			elapsed += System.nanoTime();
			if (!Arrays.equals(sent, back))
				throw new IllegalStateException("wrong data");
		}
		System.out.println("pingpong " + size + " " + elapsed / rounds);
	}

	static void pong(int rounds, int size) {
		byte[] data = new byte[size];

		for (int round = 0; round < rounds; round++) {
			receive(data, 0);
			send(data, 0);
		}
	}

	public static void main(String[] mpjArgs) {
		String[] args = MPI.Init(mpjArgs);
		int rounds = Integer.parseInt(args[0]);

		for (int i = 1; i < args.length; i++) {
			if (MPI.COMM_WORLD.Rank() == 0)
				ping(rounds, Integer.parseInt(args[i]));
			else
				pong(rounds, Integer.parseInt(args[i]));
		}
		MPI.Finalize();
	}
}
